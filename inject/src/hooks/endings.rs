//! The ways to end a program that skip its exit handlers. Each first saves the times of finished work.
//!
//! The `execl` functions are left out, as their arguments cannot be passed on.

use super::interpose::interposed;
use crate::timers::last_flush;
use std::ffi::{c_char, c_int};

type Strings = *const *const c_char;

interposed! {
    fn _exit(code: c_int) -> ! {
        last_flush();
        next::_exit(code)
    }

    fn _Exit(code: c_int) -> ! {
        last_flush();
        next::_Exit(code)
    }

    fn execv(path: *const c_char, arguments: Strings) -> c_int {
        last_flush();
        next::execv(path, arguments)
    }

    fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        last_flush();
        next::execve(path, arguments, environment)
    }

    fn execvp(name: *const c_char, arguments: Strings) -> c_int {
        last_flush();
        next::execvp(name, arguments)
    }

    fn execvpe(name: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        last_flush();
        next::execvpe(name, arguments, environment)
    }

    fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int {
        last_flush();
        next::fexecve(file, arguments, environment)
    }
}

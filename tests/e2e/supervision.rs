//! The launcher and the summary never change what the program does.

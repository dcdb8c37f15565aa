! Each kernel's grid is the line that launches it.
#define LAUNCH status = status + launch(kernel, __LINE__, 1, 1, 1, 1, 1, 0, c_null_ptr, arguments, c_null_ptr)

module solver
  use iso_c_binding
  implicit none
  type(c_ptr) :: kernel, arguments(1)
  integer(c_int64_t), target :: nanoseconds = 10
  integer, volatile :: status = 0

  interface
    integer(c_int) function init(flags) bind(c, name="cuInit")
      import
      integer(c_int), value :: flags
    end function
    integer(c_int) function load(handle, image) bind(c, name="cuModuleLoadData")
      import
      type(c_ptr) :: handle
      character(c_char) :: image(*)
    end function
    integer(c_int) function find(found, handle, name) bind(c, name="cuModuleGetFunction")
      import
      type(c_ptr) :: found
      type(c_ptr), value :: handle
      character(c_char) :: name(*)
    end function
    integer(c_int) function launch(f, gx, gy, gz, bx, by, bz, shared, stream, values, extra) bind(c, name="cuLaunchKernel")
      import
      type(c_ptr), value :: f, stream, extra
      type(c_ptr) :: values(*)
      integer(c_int), value :: gx, gy, gz, bx, by, bz, shared
    end function
  end interface

contains
  subroutine relax()
    LAUNCH
  end subroutine
end module

program lines
  use solver
  type(c_ptr) :: handle
  integer :: round
  status = init(0)
  status = load(handle, c_null_char)
  status = find(kernel, handle, "work" // c_null_char)
  arguments(1) = c_loc(nanoseconds)
  do round = 1, 3
    call relax()
    LAUNCH
  end do
end program

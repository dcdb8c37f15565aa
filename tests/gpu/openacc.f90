! Five launches of one OpenACC loop, with 400,000 bytes copied each way around them.
program scale
  implicit none
  integer, parameter :: n = 100000
  real, allocatable :: x(:)
  integer :: round
  allocate (x(n))
  x = 1
  !$acc enter data copyin(x(1:n))
  do round = 1, 5
    call double(x)
  end do
  !$acc exit data copyout(x(1:n))
  print '(i0)', nint(sum(x))
contains
  subroutine double(y)
    real, intent(inout) :: y(n)
    integer :: i
    !$acc parallel loop present(y)
    do i = 1, n
      y(i) = 2*y(i)
    end do
  end subroutine
end program

module kernels
  implicit none
  private
  public :: step, total
  integer, volatile :: total = 0
contains
  subroutine step(number)
    integer, intent(in) :: number
    if (mod(number, 8) == 0) call rare()
    call inner()
  contains
    subroutine inner()
      if (mod(number, 5) == 0) total = total + 2
    end subroutine
  end subroutine
end module

program app
  use kernels
  implicit none
  integer :: i
  do i = 1, 20000
    call step(i)
  end do
  print *, total
end program

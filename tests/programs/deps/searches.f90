! gfortran inlines MAXLOC and MINLOC, as two loops and several variables of its own.
program searches
  real :: found(100), table(10, 10)
  integer :: i, place(2), last
  call random_number(table)
  do i = 1, 100 ! is parallel
    found(i) = maxloc(table(:, mod(i, 10) + 1), 1)
  end do
  last = 1
  do i = 1, 100 ! is dependent ~last
    last = minloc(table(:, last), 1)
  end do
  do i = 1, 100 ! two dimensions
    place = maxloc(table)
    found(i) = found(i) + place(1)
  end do
  print *, sum(found), last
end

! SPDX-License-Identifier: GPL-2.0-or-later
! OpenMP threads fill a mesh and lose a work array each step. Then an intrinsic allocates a result.
module solver
  implicit none
  type cell
    real, allocatable :: values(:)
  end type
contains
  subroutine relax(one)
    type(cell), intent(inout) :: one
    real, pointer, volatile :: work(:)

    allocate(work(250)) ! the lost line
    work = 1
    one%values(1:250) = work
  end subroutine
end module

program mesh
  use solver
  implicit none
  type(cell), allocatable :: cells(:)
  real, allocatable :: copies(:, :)
  integer :: i

  allocate(cells(300))
  !$omp parallel do num_threads(3)
  do i = 1, size(cells)
    allocate(cells(i)%values(25000)) ! the cache
    cells(i)%values = real(i)
    call relax(cells(i))
  end do
  copies = spread(cells(1)%values, 2, 150) ! the journal
  print *, sum(copies)
  deallocate(copies, cells)
end program

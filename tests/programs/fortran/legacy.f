      SUBROUTINE RARE()
      USE KERNELS
      TOTAL = TOTAL + 1
      END

# Asks for 16 MB of random bytes CALLS times, and exits with 0. It has no branch.
    .globl _start
_start:
    .rept CALLS
    mov $318, %eax
    mov $buffer, %edi
    mov $16 << 20, %esi
    xor %edx, %edx
    syscall
    .endr
    mov $60, %eax
    xor %edi, %edi
    syscall

    .lcomm buffer, 16 << 20
    .section .note.GNU-stack, "", @progbits

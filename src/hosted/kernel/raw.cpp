#include "hosted/kernel/raw.hpp"

// An unwinder knows a signal's frame by the exact bytes of verbena_signal_return, if it finds no table for
// the byte before them.
asm(R"(
    .pushsection .text
    .macro verbena_label name
      .globl \name
      .hidden \name
      \name:
    .endm

    verbena_label verbena_raw_begin
    verbena_label verbena_system_call
    .cfi_startproc
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    ret
    .cfi_endproc

    verbena_label verbena_clone
    mov %rcx, %r10
    mov $56, %eax
    syscall
    test %rax, %rax
    jnz 1f
    xor %ebp, %ebp
    call *%r9
1:  ret

    verbena_label verbena_resume
    mov %rdi, %rsp
    verbena_label verbena_signal_return
    .byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0
    syscall
    ud2
    verbena_label verbena_raw_end
    .popsection
)");

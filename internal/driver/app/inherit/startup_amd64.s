//go:build !cgo

#include "go_asm.h"
#include "textflag.h"

#define SYS_mmap 9
#define SYS_rt_sigaction 13
#define SYS_rt_sigprocmask 14
#define SYS_fcntl 72
#define SYS_getrlimit 97

GLOBL saved<>(SB), NOPTR, $8

// uintptr_t mmap(addr, length, prot, flags, fd, offset), in C's convention. A failure returns errno.
TEXT rocspm_mmap(SB), NOSPLIT|NOFRAME, $0
	MOVQ CX, R10
	MOVL $SYS_mmap, AX
	SYSCALL
	CMPQ AX, $-4096
	JLS  mapped
	NEGQ AX

mapped:
	CMPQ saved<>(SB), $0
	JEQ  save
	RET

save:
	MOVQ $1, saved<>(SB)
	MOVQ AX, R9
	LEAQ ·atStartup(SB), R8

	MOVL $0, DI
	MOVL $0, SI
	LEAQ state_mask(R8), DX
	MOVL $8, R10
	MOVL $SYS_rt_sigprocmask, AX
	SYSCALL

	LEAQ state_actions(R8), DX

action:
	INCL DI
	MOVL $SYS_rt_sigaction, AX
	SYSCALL
	ADDQ $32, DX
	CMPL DI, $64
	JLT  action

	MOVL $7, DI // RLIMIT_NOFILE
	LEAQ state_openFiles(R8), SI
	MOVL $SYS_getrlimit, AX
	SYSCALL

	MOVL $2, DI
	MOVL $1, SI // F_GETFD

stream:
	MOVL $SYS_fcntl, AX
	SYSCALL
	MOVQ AX, state_streams(R8)(DI*8)
	DECQ DI
	JGE  stream

	MOVQ R9, AX
	RET

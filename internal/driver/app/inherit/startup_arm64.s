//go:build !cgo

#include "go_asm.h"
#include "textflag.h"

#define SYS_fcntl 25
#define SYS_rt_sigaction 134
#define SYS_rt_sigprocmask 135
#define SYS_getrlimit 163
#define SYS_mmap 222

GLOBL saved<>(SB), NOPTR, $8

// uintptr_t mmap(addr, length, prot, flags, fd, offset), in C's convention. A failure returns errno.
TEXT rocspm_mmap(SB), NOSPLIT|NOFRAME, $0
	MOVD $SYS_mmap, R8
	SVC
	CMN  $4095, R0
	BCC  mapped
	NEG  R0, R0

mapped:
	MOVD $saved<>(SB), R9
	MOVD (R9), R10
	CBZ  R10, save
	RET

save:
	MOVD R9, (R9)
	MOVD R0, R9
	MOVD $·atStartup(SB), R10

	MOVD $0, R0
	MOVD $0, R1
	ADD  $state_mask, R10, R2
	MOVD $8, R3
	MOVD $SYS_rt_sigprocmask, R8
	SVC

	ADD  $state_actions, R10, R2
	MOVD $0, R11
	MOVD $SYS_rt_sigaction, R8

action:
	ADD  $1, R11
	MOVD R11, R0
	SVC
	ADD  $32, R2
	CMP  $64, R11
	BLT  action

	MOVD $7, R0 // RLIMIT_NOFILE
	ADD  $state_openFiles, R10, R1
	MOVD $SYS_getrlimit, R8
	SVC

	ADD  $state_streams, R10, R2
	MOVD $2, R11
	MOVD $1, R1 // F_GETFD
	MOVD $SYS_fcntl, R8

stream:
	MOVD R11, R0
	SVC
	MOVD R0, (R2)(R11<<3)
	SUBS $1, R11
	BGE  stream

	MOVD R9, R0
	RET

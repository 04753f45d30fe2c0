#include "go_asm.h"
#include "textflag.h"

#define SYS_clone 220

// func vfork(calls *systemCall) (pid int)
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-16
	MOVD calls+0(FP), R9
	MOVD $const_cloneFlags, R0
	MOVD $0, R1
	MOVD $SYS_clone, R8
	SVC
	CBZ  R0, child
	MOVD R0, pid+8(FP)
	RET

child:
	MOVD systemCall_number(R9), R8
	MOVD systemCall_args+0(R9), R0
	MOVD systemCall_args+8(R9), R1
	MOVD systemCall_args+16(R9), R2
	MOVD systemCall_args+24(R9), R3
	SVC
	MOVD R0, systemCall_result(R9)
	ADD  $systemCall__size, R9
	JMP  child

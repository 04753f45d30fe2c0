#include "go_asm.h"
#include "textflag.h"

#define SYS_clone 56

// func vfork(calls *systemCall) (pid int)
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ calls+0(FP), BX
	MOVL $const_cloneFlags, DI
	MOVL $0, SI
	MOVL $SYS_clone, AX
	SYSCALL
	CMPQ AX, $0
	JEQ  child
	MOVQ AX, pid+8(FP)
	RET

child:
	MOVQ systemCall_number(BX), AX
	MOVQ systemCall_args+0(BX), DI
	MOVQ systemCall_args+8(BX), SI
	MOVQ systemCall_args+16(BX), DX
	MOVQ systemCall_args+24(BX), R10
	SYSCALL
	MOVQ AX, systemCall_result(BX)
	ADDQ $systemCall__size, BX
	JMP  child

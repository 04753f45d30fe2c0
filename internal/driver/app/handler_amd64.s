#include "go_asm.h"
#include "textflag.h"

#define SYS_write 1
#define SYS_pause 34
#define CONTEXT_PC 168

// void handler(int signal, siginfo_t *info, ucontext_t *context), on any thread. It uses no stack.
//
// A signal that a runtime needs, and that the kernel or this process sent, goes to its old handler.
// But Go's would end the process for a fault outside Go's code, so that is reported like any other
// signal, and its thread never returns.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVL DI, DI
	MOVL $0, R9 // whether to stay
	LEAQ ·chained(SB), AX
	MOVQ (AX)(DI*8), R8
	CMPQ R8, $0
	JEQ  report
	CMPL info_code(SI), $0
	JGT  own
	MOVL ·self(SB), AX
	CMPL info_pid(SI), AX
	JNE  report

own:
	MOVQ $const_faults, AX
	BTQ  DI, AX
	JCC  chain
	MOVL $1, R9
	LEAQ runtime·text(SB), AX
	CMPQ CONTEXT_PC(DX), AX
	JCS  report
	LEAQ runtime·etext(SB), AX
	CMPQ CONTEXT_PC(DX), AX
	JCC  report

chain:
	JMP R8

report:
	MOVL ·pipe(SB), DI
	MOVL $const_infoSize, DX
	MOVL $SYS_write, AX
	SYSCALL
	CMPL R9, $0
	JNE  stay
	RET

stay:
	MOVL $SYS_pause, AX
	SYSCALL
	JMP  stay

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET

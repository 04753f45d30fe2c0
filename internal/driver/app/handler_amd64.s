#include "go_asm.h"
#include "textflag.h"

#define SYS_write 1
#define SYS_pause 34
#define CONTEXT_PC 168

// void handler(int signal, siginfo_t *info, ucontext_t *context)
//
// The handler may run on any thread, and uses no stack. It writes the siginfo to signalPipe, unless the signal
// is one that a runtime needs and it came from the kernel or from this process. Such a signal goes to the
// runtime's handler instead.
//
// The exception is a fault outside Go's code, for which Go's handler would end the process at once. It is
// written to the pipe like any other signal, and the faulting thread is then parked for good.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVL DI, DI
	MOVL $0, R9 // becomes 1 if the thread must never return
	LEAQ ·runtimeHandlers(SB), AX
	MOVQ (AX)(DI*8), R8
	CMPQ R8, $0
	JEQ  report
	CMPL siginfo_code(SI), $0
	JGT  own
	MOVL ·ownPID(SB), AX
	CMPL siginfo_pid(SI), AX
	JNE  report

own:
	MOVQ $const_faultSignals, AX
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
	MOVL ·signalPipe(SB), DI
	MOVL $const_siginfoSize, DX
	MOVL $SYS_write, AX
	SYSCALL
	CMPL R9, $0
	JNE  park
	RET

park:
	MOVL $SYS_pause, AX
	SYSCALL
	JMP  park

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET

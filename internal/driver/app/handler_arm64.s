#include "go_asm.h"
#include "textflag.h"

#define SYS_write 64
#define SYS_ppoll 73
#define CONTEXT_PC 440

// This is the arm64 version of the handler that handler_amd64.s describes.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVWU R0, R0
	MOVD  $0, R9 // becomes 1 if the thread must never return
	MOVD  $·runtimeHandlers(SB), R10
	MOVD  (R10)(R0<<3), R11
	CBZ   R11, report
	MOVW  siginfo_code(R1), R10
	CMP   $0, R10
	BGT   own
	MOVD  $·ownPID(SB), R10
	MOVW  (R10), R10
	MOVW  siginfo_pid(R1), R12
	CMP   R10, R12
	BNE   report

own:
	MOVD $const_faultSignals, R10
	LSR  R0, R10
	TBZ  $0, R10, chain
	MOVD $1, R9
	MOVD CONTEXT_PC(R2), R12
	MOVD $runtime·text(SB), R10
	CMP  R10, R12
	BLO  report
	MOVD $runtime·etext(SB), R10
	CMP  R10, R12
	BHS  report

chain:
	JMP (R11)

report:
	MOVD $·signalPipe(SB), R0
	MOVW (R0), R0
	MOVD $const_siginfoSize, R2
	MOVD $SYS_write, R8
	SVC
	CBNZ R9, park
	RET

park:
	MOVD $0, R0
	MOVD $0, R1
	MOVD $0, R2
	MOVD $0, R3
	MOVD $SYS_ppoll, R8
	SVC
	JMP  park

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET

#include "go_asm.h"
#include "textflag.h"

#define SYS_write 64
#define SYS_ppoll 73
#define CONTEXT_PC 440

// See handler_amd64.s.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVWU R0, R0
	MOVD  $0, R9 // whether to stay
	MOVD  $·chained(SB), R10
	MOVD  (R10)(R0<<3), R11
	CBZ   R11, report
	MOVW  info_code(R1), R10
	CMP   $0, R10
	BGT   own
	MOVD  $·self(SB), R10
	MOVW  (R10), R10
	MOVW  info_pid(R1), R12
	CMP   R10, R12
	BNE   report

own:
	MOVD $const_faults, R10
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
	MOVD $·pipe(SB), R0
	MOVW (R0), R0
	MOVD $const_infoSize, R2
	MOVD $SYS_write, R8
	SVC
	CBNZ R9, stay
	RET

stay:
	MOVD $0, R0
	MOVD $0, R1
	MOVD $0, R2
	MOVD $0, R3
	MOVD $SYS_ppoll, R8
	SVC
	JMP  stay

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET

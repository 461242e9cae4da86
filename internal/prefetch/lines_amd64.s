#include "textflag.h"

TEXT ·read(SB), NOSPLIT, $0-16
	MOVQ start+0(FP), AX
	MOVQ size+8(FP), CX
	ADDQ AX, CX
	ANDQ $-64, AX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, CX
	JCS        line
	RET

TEXT ·each(SB), NOSPLIT, $0-24
	MOVQ pointers+0(FP), SI
	MOVQ count+8(FP), CX
	MOVQ offset+16(FP), DX

pointer:
	MOVQ       -8(SI)(CX*8), AX
	PREFETCHT0 (AX)(DX*1)
	DECQ       CX
	JNE        pointer
	RET

#define FOUR(step, i) step(i); step(i+1); step(i+2); step(i+3)
#define GROUP(step) FOUR(step, 0); FOUR(step, 4); FOUR(step, 8); FOUR(step, 12)

#define TWO_LINES(i) MOVQ (8*(i))(SI), AX; PREFETCHT0 (AX); PREFETCHT0 64(AX)

TEXT ·twoLines(SB), NOSPLIT, $0-8
	MOVQ pointers+0(FP), SI
	GROUP(TWO_LINES)
	RET

#define READ(i) PREFETCHT0 (64*(i))(AX)

TEXT ·readGroup(SB), NOSPLIT, $0-16
	MOVQ start+0(FP), AX
	ADDQ offset+8(FP), AX
	GROUP(READ)
	RET

// This is PREFETCHW (64*i)(AX), which the assembler does not know.
#define WRITE(i) BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $(64*(i))

TEXT ·writeGroup(SB), NOSPLIT, $0-16
	MOVQ start+0(FP), AX
	ADDQ offset+8(FP), AX
	GROUP(WRITE)
	RET

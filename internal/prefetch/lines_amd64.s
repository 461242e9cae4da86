#include "textflag.h"

// LINES repeats an instruction with AX at each cache line of CX bytes from AX.
#define LINES(instruction) \
	ADDQ AX, CX   \
	ANDQ $-64, AX \
line:             \
	instruction   \
	ADDQ $64, AX  \
	CMPQ AX, CX   \
	JCS  line

// The assembler has no name for PREFETCHW (AX).
#define PREFETCHW_AX BYTE $0x0f; BYTE $0x0d; BYTE $0x08

TEXT ·read(SB), NOSPLIT, $0-16
	MOVQ start+0(FP), AX
	MOVQ size+8(FP), CX
	LINES(PREFETCHT0 (AX))
	RET

TEXT ·write(SB), NOSPLIT, $0-16
	MOVQ start+0(FP), AX
	MOVQ size+8(FP), CX
	LINES(PREFETCHW_AX)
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

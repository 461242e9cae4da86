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

#include "textflag.h"

TEXT ·read(SB), NOSPLIT, $0-16
	MOVD start+0(FP), R0
	MOVD size+8(FP), R1
	ADD  R0, R1
	AND  $-64, R0

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	RET

TEXT ·each(SB), NOSPLIT, $0-24
	MOVD pointers+0(FP), R0
	MOVD count+8(FP), R1
	MOVD offset+16(FP), R2

pointer:
	MOVD.P 8(R0), R3
	ADD    R2, R3
	PRFM   (R3), PLDL1KEEP
	SUBS   $1, R1
	BNE    pointer
	RET

#define FOUR(step, i) step(i); step(i+1); step(i+2); step(i+3)
#define GROUP(step) FOUR(step, 0); FOUR(step, 4); FOUR(step, 8); FOUR(step, 12)

#define TWO_LINES(i) MOVD (8*(i))(R0), R1; PRFM (R1), PLDL1KEEP; PRFM 64(R1), PLDL1KEEP

TEXT ·twoLines(SB), NOSPLIT, $0-8
	MOVD pointers+0(FP), R0
	GROUP(TWO_LINES)
	RET

#define READ(i) PRFM (64*(i))(R0), PLDL1KEEP

TEXT ·readGroup(SB), NOSPLIT, $0-16
	MOVD start+0(FP), R0
	MOVD offset+8(FP), R1
	ADD  R1, R0
	GROUP(READ)
	RET

#define WRITE(i) PRFM (64*(i))(R0), PSTL1KEEP

TEXT ·writeGroup(SB), NOSPLIT, $0-16
	MOVD start+0(FP), R0
	MOVD offset+8(FP), R1
	ADD  R1, R0
	GROUP(WRITE)
	RET

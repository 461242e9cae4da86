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

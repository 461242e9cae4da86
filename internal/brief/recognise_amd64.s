#include "textflag.h"
#include "go_asm.h"

// This follows recognise4 in recognise.go step by step.

#define reader R15
#define span   SI
#define frame  DI
#define id     R12
#define lastID R13
#define factor R14
#define data   DX
#define qp     CX
#define link   R8
#define ip     R9
#define udp    R10
#define bth    R11

// N is byte i from the EtherType, once AX has been moved past any tag.
#define N(i) (const_macsSize+i)(AX)

// KNOWN is a field of the entry whose offset is in BX.
#define KNOWN(field) (Reader_entries+field)(reader)(BX*1)

TEXT ·recognise4Assembly(SB), NOSPLIT, $0-48
	MOVQ r+0(FP), reader
	MOVQ buffer+8(FP), data
	MOVQ frames+16(FP), frame
	MOVQ first+24(FP), id
	MOVQ last+32(FP), lastID
	LEAQ Reader_spans(reader), span
	MOVQ $const_golden, factor

loop:
	// PREFETCHW framesAhead*Frame__size(frame), which the assembler does not know.
	BYTE $0x0f; BYTE $0x0d; BYTE $0x8f; LONG $(const_framesAhead*Frame__size)

	MOVL const_spanAt(span), AX
	ADDQ data, AX
	MOVQ const_spanTime(span), BX
	MOVQ BX, Frame_Time(frame)
	MOVQ id, Frame_ID(frame)
	MOVQ (AX), BX
	MOVQ BX, Frame_macs(frame)
	MOVL 8(AX), BX
	MOVL BX, (Frame_macs+8)(frame)
	MOVL N(0), link
	CMPW link, $const_typeVLAN
	JNE  fields
	ADDQ $const_tagSize, AX

fields:
	MOVQ    N(const_ipAt+12), BX
	MOVQ    BX, Frame_Route(frame)
	MOVWLZX N(const_ipAt+4), BX
	ROLW    $8, BX
	MOVW    BX, Frame_IPID(frame)
	MOVWLZX N(const_udp4At), BX
	ROLW    $8, BX
	MOVW    BX, Frame_SrcPort(frame)
	MOVL    N(const_bth4At+4), qp
	BSWAPL  qp
	ANDL    $const_low24, qp
	MOVL    qp, Frame_DestQP(frame)
	MOVL    N(const_bth4At+8), BX
	BSWAPL  BX
	ANDL    $const_low24, BX
	MOVL    BX, Frame_PSN(frame)

	// The key.
	MOVL const_spanLengths(span), BX
	SHLQ $32, BX
	ORQ  BX, link
	MOVQ N(0), ip
	SHLQ $16, ip
	MOVB N(const_bth4At+8), ip
	MOVL N(const_udp4At+2), udp
	SHLQ $32, udp
	MOVL N(const_ipAt+6), BX
	ORQ  BX, udp
	MOVL N(const_bth4At), bth
	ORQ  origin+40(FP), bth

	// Its entry.
	LEAQ   (link)(ip*1), BX
	ADDQ   udp, BX
	ADDQ   bth, BX
	IMULQ  factor, BX
	SHRQ   $(64-const_entryBits), BX
	IMULQ  $entry__size, BX
	MOVUPS KNOWN(entry_Shape), X0
	MOVUPS X0, Frame_Shape(frame)
	CMPQ   link, KNOWN(entry_key+key_link)
	JNE    putOff
	CMPQ   ip, KNOWN(entry_key+key_ip)
	JNE    putOff
	CMPQ   udp, KNOWN(entry_key+key_udp)
	JNE    putOff
	CMPQ   bth, KNOWN(entry_key+key_bth)
	JNE    putOff
	CMPL   qp, KNOWN(entry_putOffTo)
	JLS    putOff

next:
	ADDQ $const_spanSize, span
	ADDQ $Frame__size, frame
	CMPQ id, lastID
	LEAQ 1(id), id
	JNE  loop
	RET

putOff:
	MOVQ  Reader_putOffs(reader), BX
	INCQ  Reader_putOffs(reader)
	ANDQ  $(const_runLength-1), BX
	IMULQ $unfinished__size, BX
	LEAQ  Reader_unfinished(reader)(BX*1), BX
	MOVQ  id, AX
	SUBQ  first+24(FP), AX
	MOVQ  AX, unfinished_index(BX)
	MOVQ  link, (unfinished_key+key_link)(BX)
	MOVQ  ip, (unfinished_key+key_ip)(BX)
	MOVQ  udp, (unfinished_key+key_udp)(BX)
	MOVQ  bth, (unfinished_key+key_bth)(BX)
	JMP   next

#include "textflag.h"

// SI reads and DI writes. AX is the offset of this run's root in the table at R11, BX counts the runs, and CX the bytes
// that are left of this one. DX is the width.

#define START \
	MOVQ from+0(FP), SI;      \
	MOVQ to+8(FP), DI;        \
	MOVQ roots+16(FP), R11;   \
	MOVQ rootStep+24(FP), R12; \
	MOVQ left+32(FP), BX;     \
	MOVQ width+40(FP), DX;    \
	XORQ AX, AX

#define ROOT(offset, scale, re, im) \
	VBROADCASTSD (R11)(offset*scale), re; \
	VBROADCASTSD 8(R11)(offset*scale), im

// TURN multiplies z by a root.
#define TURN(z, re, im) \
	VPERMILPD $5, z, Y8;  \
	VMULPD    re, z, z;   \
	VMULPD    im, Y8, Y8; \
	VADDSUBPD Y8, z, z

#define NEXT(label) \
	ADDQ $32, SI; \
	ADDQ $32, DI; \
	SUBQ $32, CX; \
	JNZ  label

// BUTTERFLY leaves its results in Y0 to Y3.
#define BUTTERFLY \
	VMOVUPD (SI), Y0;        \
	VMOVUPD (SI)(R8*1), Y1;  \
	VMOVUPD (SI)(R9*1), Y2;  \
	VMOVUPD (SI)(R10*1), Y3; \
	VADDPD  Y2, Y0, Y4;      \
	VADDPD  Y3, Y1, Y5;      \
	VSUBPD  Y2, Y0, Y6;      \
	VSHUFPD $5, Y3, Y1, Y7;  \
	VSHUFPD $5, Y1, Y3, Y8;  \
	VSUBPD  Y8, Y7, Y7;      \
	VADDPD  Y5, Y4, Y0;      \
	VADDPD  Y7, Y6, Y1;      \
	VSUBPD  Y5, Y4, Y2;      \
	VSUBPD  Y7, Y6, Y3

// R13 is three widths.
#define STORE \
	VMOVUPD Y0, (DI);       \
	VMOVUPD Y1, (DI)(DX*1); \
	VMOVUPD Y2, (DI)(DX*2); \
	VMOVUPD Y3, (DI)(R13*1)

// func twoAVX(from, to, roots *complex128, rootStep, left, width, second int)
TEXT ·twoAVX(SB), NOSPLIT, $0-56
	START
	MOVQ second+48(FP), R8

run:
	ROOT(AX, 1, Y9, Y10)
	MOVQ DX, CX

pair:
	VMOVUPD (SI), Y2
	VADDPD  (SI)(R8*1), Y2, Y0
	VSUBPD  (SI)(R8*1), Y2, Y1
	TURN(Y1, Y9, Y10)
	VMOVUPD Y0, (DI)
	VMOVUPD Y1, (DI)(DX*1)
	NEXT(pair)
	ADDQ    DX, DI
	ADDQ    R12, AX
	DECQ    BX
	JNZ     run
	VZEROUPPER
	RET

// func fourAVX(from, to, roots *complex128, rootStep, left, width, second, third, fourth int)
TEXT ·fourAVX(SB), NOSPLIT, $0-72
	START
	MOVQ second+48(FP), R8
	MOVQ third+56(FP), R9
	MOVQ fourth+64(FP), R10
	LEAQ (DX)(DX*2), R13
	MOVQ DX, CX

first: // The roots of the first run are all 1.
	BUTTERFLY
	STORE
	NEXT(first)

run:
	DECQ BX
	JZ   done
	ADDQ R13, DI
	ADDQ R12, AX
	LEAQ (AX)(AX*2), CX
	ROOT(AX, 1, Y9, Y10)
	ROOT(AX, 2, Y11, Y12)
	ROOT(CX, 1, Y13, Y14)
	MOVQ DX, CX

pair:
	BUTTERFLY
	TURN(Y1, Y9, Y10)
	TURN(Y2, Y11, Y12)
	TURN(Y3, Y13, Y14)
	STORE
	NEXT(pair)
	JMP run

done:
	VZEROUPPER
	RET

// func mirrorAVX(low, high, roots *complex128, count, width int, factors *[3]complex128)
TEXT ·mirrorAVX(SB), NOSPLIT, $0-48
	MOVQ           low+0(FP), SI
	MOVQ           high+8(FP), DI
	MOVQ           roots+16(FP), R11
	MOVQ           count+24(FP), BX
	MOVQ           width+32(FP), DX
	MOVQ           factors+40(FP), AX
	VBROADCASTF128 (AX), Y11
	VBROADCASTF128 16(AX), Y12
	VBROADCASTF128 32(AX), Y13
	XORQ           AX, AX

run:
	ROOT(AX, 1, Y9, Y10)
	MOVQ DX, CX

pair:
	VMOVUPD   (SI), Y0
	VXORPD    (DI), Y11, Y1
	VADDPD    Y1, Y0, Y2
	VSUBPD    Y1, Y0, Y3
	TURN(Y3, Y9, Y10)
	VPERMILPD $5, Y3, Y3
	VMULPD    Y12, Y3, Y3
	VADDPD    Y3, Y2, Y0
	VXORPD    Y11, Y2, Y2
	VXORPD    Y11, Y3, Y3
	VSUBPD    Y3, Y2, Y1
	VMULPD    Y13, Y1, Y1
	VMULPD    Y13, Y0, Y0
	VMOVUPD   Y1, (DI)
	VMOVUPD   Y0, (SI)
	NEXT(pair)
	SUBQ      DX, DI
	SUBQ      DX, DI
	ADDQ      $16, AX
	DECQ      BX
	JNZ       run
	VZEROUPPER
	RET

// ROOTS loads the root at an offset in the table, and beside it the one so many bytes later.
#define ROOTS(offset, scale, bytes, re, im) \
	VMOVUPD     (R11)(offset*scale), X8;             \
	VINSERTF128 $1, bytes(R11)(offset*scale), Y8, Y8; \
	VMOVDDUP    Y8, re;                              \
	VPERMILPD   $15, Y8, im

#define STORE_APART(x, y, at) \
	VMOVUPD      x, at(DI); \
	VEXTRACTF128 $1, y, (at+64)(DI)

// func singleFourAVX(from, to, roots *complex128, first, end, second, third, fourth int)
TEXT ·singleFourAVX(SB), NOSPLIT, $0-64
	MOVQ from+0(FP), SI
	MOVQ to+8(FP), DI
	MOVQ roots+16(FP), R11
	MOVQ first+24(FP), AX
	MOVQ second+40(FP), R8
	MOVQ third+48(FP), R9
	MOVQ fourth+56(FP), R10

pair:
	LEAQ (AX)(AX*2), CX
	ROOTS(AX, 1, 16, Y9, Y10)
	ROOTS(AX, 2, 32, Y11, Y12)
	ROOTS(CX, 1, 48, Y13, Y14)
	BUTTERFLY
	TURN(Y1, Y9, Y10)
	TURN(Y2, Y11, Y12)
	TURN(Y3, Y13, Y14)
	STORE_APART(X0, Y0, 0)
	STORE_APART(X1, Y1, 16)
	STORE_APART(X2, Y2, 32)
	STORE_APART(X3, Y3, 48)
	ADDQ $32, SI
	ADDQ $128, DI
	ADDQ $32, AX
	CMPQ AX, end+32(FP)
	JLT  pair
	VZEROUPPER
	RET

#include "textflag.h"

// Between these two macros, DI points to a pair in the tile. Its elements in the array are at SI, and DX bytes after that.

#define EACH_PAIR \
	MOVQ tile+0(FP), R8;    \
	MOVQ data+8(FP), R9;    \
	MOVQ length+24(FP), BX; \
	MOVQ apart+40(FP), DX;  \
element:                    \
	MOVQ R8, DI;            \
	MOVQ R9, SI;            \
	MOVQ pairs+16(FP), CX;  \
pair:

#define END \
	ADDQ $32, DI;          \
	LEAQ (SI)(DX*2), SI;   \
	DECQ CX;               \
	JNZ  pair;             \
	ADDQ pitch+32(FP), R8; \
	ADDQ step+48(FP), R9;  \
	DECQ BX;               \
	JNZ  element;          \
	VZEROUPPER;            \
	RET

TEXT ·load64AVX(SB), NOSPLIT, $0-56
	EACH_PAIR
	VMOVSD    (SI), X0
	VMOVHPS   (SI)(DX*1), X0, X0
	VCVTPS2PD X0, Y0
	VMOVUPD   Y0, (DI)
	END

TEXT ·load128AVX(SB), NOSPLIT, $0-56
	EACH_PAIR
	VMOVUPD     (SI), X0
	VINSERTF128 $1, (SI)(DX*1), Y0, Y0
	VMOVUPD     Y0, (DI)
	END

TEXT ·store64AVX(SB), NOSPLIT, $0-56
	EACH_PAIR
	VCVTPD2PSY (DI), X0
	VMOVLPS    X0, (SI)
	VMOVHPS    X0, (SI)(DX*1)
	END

TEXT ·store128AVX(SB), NOSPLIT, $0-56
	EACH_PAIR
	VMOVUPD      (DI), Y0
	VMOVUPD      X0, (SI)
	VEXTRACTF128 $1, Y0, (SI)(DX*1)
	END

#!/usr/bin/env bash
# --libdevice under each kind of name, and what it says without a toolkit.
. tests/scripts/lib.sh

cat >"$scratch/math.ptx" <<'PTX'
.version 6.3
.target sm_75
.address_size 64
.extern .func (.param .b32 y) __nv_expf(.param .b32 x);
.extern .func (.param .b32 y) expf(.param .b32 x);
.extern .func (.reg .f32 y) llvm.sin.f32(.reg .f32 x);
.extern .func (.param .b32 y) _Z3powff(.param .b32 a, .param .b32 b);
.extern .func (.param .b32 y) _Z11native_sqrtf(.param .b32 x);
.extern .func (.param .f64 y) cos(.param .f64 x);
.visible .entry k(.param .u64 out)
{
	.reg .f32 %f<5>;
	.reg .f64 %d;
	.reg .b64 %out;
	call (%f0), __nv_expf, (0f3F800000);
	call (%f1), expf, (0f40000000);
	call (%f2), llvm.sin.f32, (0f3F800000);
	call (%f3), _Z11native_sqrtf, (0f41100000);
	call (%f3), _Z3powff, (0f40000000, %f3);
	call (%d), cos, (1000000.0);
	cvt.rn.f32.f64 %f4, %d;
	ld.param.u64 %out, [out];
	st.v4.f32 [%out], {%f0, %f1, %f2, %f3};
	st.f32 [%out+16], %f4;
	ret;
}
PTX

exits 3 env -i "$PTXFIX" rewrite --libdevice "$scratch/math.ptx"
says 'pip install nvidia-nvvm'

needs_libdevice
exits 0 "$PTXFIX" assemble --libdevice "$scratch/math.ptx" -o "$scratch/math.cubin"
exits 0 "$PTXFIX" run --repair --device "$DEVICE" "$scratch/math.ptx" --arg f32:5 \
    --expect 0=2.718282,7.389056,0.841471,8,0.936752 --tolerance 1e-5

sed 's/__nv_expf/__nv_no_such_function/' "$scratch/math.ptx" >"$scratch/unknown.ptx"
exits 1 "$PTXFIX" rewrite --libdevice "$scratch/unknown.ptx"
says "unknown.ptx:4:31: error: this toolkit's libdevice has no '__nv_no_such_function'"

# overload NAME RESULT_TYPE WANTED TYPE:ARGUMENT...
declarations='' calls='' wanted='' count=0
overload() {
    local name=$1 result=$2 parameters='' arguments='' argument
    wanted+=,$3
    for argument in "${@:4}"; do
        parameters+=", .param .${argument%:*} a${#parameters}"
        arguments+=", ${argument#*:}"
    done
    declarations+=".extern .func (.param .$result y) $name(${parameters#, });"
    calls+="{ .reg .$result y; call (y), $name, (${arguments#, });"
    case $result in
    f64) calls+="mov.f64 %d, y;" ;;
    f32) calls+="cvt.f64.f32 %d, y;" ;;
    *) calls+="cvt.rn.f64.$result %d, y;" ;;
    esac
    calls+="st.f64 [%out+$((8 * count++))], %d; }"
}
overload _Z3powfi f32 -8 f32:-2.0 s32:3
overload _ZSt3powdi f64 0.25 f64:2.0 s32:-2
overload _Z3powdf f64 3 f64:9.0 f32:0.5
overload _Z4sqrti f64 7 s32:49
overload _Z5ldexpfi f32 24 f32:3.0 s32:3
overload _Z3absf f32 2.5 f32:-2.5
overload _Z3absx s64 5 s64:-5
overload _Z3minjj u32 1 u32:-1 u32:1
overload _Z5isnanf s32 1 f32:0f7FC00000
overload _Z5isinfd s32 1 f64:0dFFF0000000000000
overload _Z8isfinitef s32 1 f32:1.0
overload _Z7signbitf s32 1 f32:-1.0
overload _Z7signbitd s32 1 f64:-1.0
echo ".version 7.0 .target sm_75 .address_size 64 $declarations .entry k(.param .u64 out) {
    .reg .f64 %d; .reg .b64 %out; ld.param.u64 %out, [out]; $calls ret; }" >"$scratch/overloads.ptx"
exits 0 "$PTXFIX" run --libdevice --device "$DEVICE" "$scratch/overloads.ptx" --arg "f64:$count" \
    --expect "0=${wanted#,}" --tolerance 1e-9

#version 460
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
// Each value through bfloat16 and the 8-bit floats, and back.
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Given { float given[]; };
layout(binding = 1) writeonly buffer Back { vec4 back[]; };
void main() {
    float x = given[gl_LocalInvocationIndex];
    bfloat16_t brain = bfloat16_t(x);
    floate4m3_t narrow = floate4m3_t(x), held;
    floate5m2_t wide = floate5m2_t(x);
    saturatedConvertEXT(held, x);
    back[gl_LocalInvocationIndex] = vec4(float(brain), float(narrow), float(wide), float(held));
}

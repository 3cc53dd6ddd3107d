#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
// Blocks by reference, an address that the host gives as an integer, and a row-major matrix behind a pointer.
layout(local_size_x = 16) in;
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Floats { float v[]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Turn { layout(row_major) mat2 m; };
layout(push_constant) uniform Push { uint64_t source; Floats result; Word words; Turn turn; int shift; };

void main() {
    int i = int(gl_GlobalInvocationID.x);
    Floats from = Floats(source + 4 * (i + shift));
    Word word = words + i;
    vec2 column = turn.m[1];
    result.v[i] = from.v[0] * column.x + column.y;
    word.value += uint(i);
}

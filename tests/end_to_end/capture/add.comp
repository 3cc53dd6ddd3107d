#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint SCALE = 1;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Sink { uint sink[]; };
layout(push_constant) uniform Push { uint step; uint shift; };

void main() {
    uint i = gl_GlobalInvocationID.x % 256;
    uint value = source[i + shift] * SCALE + subgroupMax(step);
    if (i != 7) {
        sink[i] += value;
    }
}

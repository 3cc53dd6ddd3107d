#version 460
#extension GL_EXT_maximal_reconvergence : require
#extension GL_KHR_shader_subgroup_arithmetic : require
// A device that groups by value runs the second case twice, and neither lane comes back from it.
layout(local_size_x = 4) in;
layout(binding = 0) buffer Results { uint results[]; };

void main() [[maximally_reconverges]] {
    uint t = gl_LocalInvocationIndex, n = 0;
    switch (t) {
    case 0:
        n = subgroupAdd(1u);
        break;
    case 1:
    case 2:
        results[t] = subgroupAdd(10u);
        return;
    }
    results[t] = n + subgroupAdd(100u);
}

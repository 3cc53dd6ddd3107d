#version 460
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(binding = 1) buffer Sums { uint sums[]; };
shared uint last;
void main() {
    uint i = gl_GlobalInvocationID.x;
    uint parts[2] = uint[](data[i], i);
    last = parts[i % 2];
    if (i % 2 == 0)
        sums[i] = subgroupShuffle(parts[0], 1);
    else
        sums[i] = parts[1] + 1;
}

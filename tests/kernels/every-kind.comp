// Every kind of resource, of scalar and of atomic, for the tests of recording on a device.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_debug_printf : require
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 3, local_size_y = 2, local_size_z = 2) in;
layout(constant_id = 0) const uint SCALE = 1;

struct Item { int8_t tiny; uint16_t small; float16_t fraction; int64_t big; double precise_; };
struct Frame { bool flag; mat2x3 axes; uvec2 pairs[2]; };

layout(push_constant) uniform Push { int offset; } push;
layout(set = 0, binding = 0, row_major) uniform Settings { mat2x3 axes; } settings;
layout(set = 0, binding = 2) readonly buffer Table { uint entries[]; } tables[2];
layout(set = 1, binding = 0) buffer Items { Item items[]; };
layout(set = 1, binding = 1) buffer Counters { int counters[]; };
layout(set = 2, binding = 0) uniform usamplerBuffer palette;
layout(set = 2, binding = 1, rgba16f) uniform imageBuffer colours;
layout(set = 2, binding = 2, r32ui) uniform uimageBuffer hits;

shared uint ring[12];
uint calls = 0;

uint swap(inout uvec2 pair, out bool odd) {
    calls++;
    pair = pair.yx;
    odd = (pair.x & 1) == 1;
    return pair.x - pair.y;
}

void main() {
    uint t = gl_LocalInvocationIndex, id = gl_WorkGroupID.x * 12 + t;
    Frame frame = Frame(false, settings.axes, uvec2[](uvec2(t, 7), uvec2(tables[1].entries[t], SCALE)));
    frame.axes[t % 2][t % 3] += settings.axes[1][t % 3];
    ring[t] = swap(frame.pairs[t % 2], frame.flag) + tables[0].entries[t % 2];
    barrier();

    Item item = Item(int8_t(-int(t)), uint16_t(60000 + t), float16_t(t) / 4.0hf, -(int64_t(t) << 40), t / 8.0lf);
    item.big += push.offset + int(ring[(t + 1) % 12]) + int(calls);
    items[id] = item;

    int own = int(id) * 8;
    atomicAdd(counters[own], -3);
    atomicMin(counters[own + 1], -int(t));
    atomicMax(counters[own + 2], int(t) - 5);
    atomicOr(counters[own + 3], 6);
    atomicAnd(counters[own + 3], 3);
    atomicXor(counters[own + 3], int(t));
    counters[own + 5] = atomicExchange(counters[own + 4], 9);
    atomicCompSwap(counters[own + 4], 8 + int(t % 2), 77);

    imageStore(colours, int(id), vec4(texelFetch(palette, int(t)).xy, frame.axes[1].z, 0.5));
    counters[own + 6] = int(imageLoad(colours, int(id)).z) + int(imageAtomicAdd(hits, int(id), t));
    if (t == 5)
        debugPrintfEXT("thread %u has %v2u", id, frame.pairs[1]);
}

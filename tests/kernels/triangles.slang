// Stores what each triangle gives each pixel of a target of SIDE by SIDE pixels.
#define SIDE 24

// 0 where a triangle is not, 1 for a back face and 2 for a front face.
RWStructuredBuffer<uint> covered;
// The value with and without perspective, the depth, and 1/w.
RWStructuredBuffer<float4> values;

[shader("fragment")]
void main(float4 position : SV_Position, float curved : CURVED, noperspective float straight : STRAIGHT,
    uint triangle : SV_PrimitiveID, bool isFront : SV_IsFrontFace)
{
    uint at = (triangle * SIDE + uint(position.y)) * SIDE + uint(position.x);
    InterlockedAdd(covered[at], isFront ? 2 : 1);
    values[at] = float4(curved, straight, position.z, position.w);
}

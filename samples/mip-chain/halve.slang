// One mip from the one before it. Each thread reads one texel, and the four lanes of a quad add theirs.

Texture2D<float4> source;
[format("rgba32f")]
RWTexture2D<float4> target;

[numthreads(64, 1, 1)]
void halve(uint2 group : SV_GroupID, uint index : SV_GroupIndex)
{
    // A workgroup covers 8 by 8 texels, and each quad a square of 2 by 2.
    uint quad = index / 4;
    uint2 texel = group * 4 + uint2(quad % 4, quad / 4);
    uint2 corner = uint2(index & 1, (index >> 1) & 1);

    // The four lanes of a quad leave together, so none of them reads a lane that is gone.
    uint2 size;
    target.GetDimensions(size.x, size.y);
    if (any(texel >= size))
        return;

    float4 own = source[texel * 2 + corner];
    float4 row = own + QuadReadAcrossX(own);
    float4 square = row + QuadReadAcrossY(row);
    if (index % 4 == 0)
        target[texel] = square / 4;
}

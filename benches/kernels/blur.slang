//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 64,64,1

// A box blur of 6 by 6 texels from nine bilinear samples, stored to an image: address arithmetic,
// gathers, 8-bit channels and filtering.

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;
//TEST_INPUT:Texture2D(size=512, content=chessboard, mipMaps=1):name=source
Texture2D<float4> source;
//TEST_INPUT:Sampler:name=bilinear
SamplerState bilinear;
//TEST_INPUT:RWTexture2D(size=1024, content=zero, mipMaps=1):name=blurred
[format("rgba8")]
RWTexture2D<float4> blurred;

static const float GREY = 128.0 / 255.0;

[numthreads(16, 16, 1)]
void computeMain(uint3 groupId : SV_GroupID, uint3 threadId : SV_DispatchThreadID)
{
    float4 sum = 0;
    for (int y = -1; y <= 3; y += 2)
        for (int x = -1; x <= 3; x += 2)
            sum += source.SampleLevel(bilinear, (float2(threadId.xy) + float2(x, y)) / 512, 0);
    float4 mean = sum / 9;
    blurred[threadId.xy] = mean;

    // The number of white texels is the same however few bits a device filters with.
    uint white = uint(round((mean.g - GREY) / (1 - GREY) * 36));
    uint total = WaveActiveSum(white * (threadId.x + 3 * threadId.y + 1));
    if (WaveIsFirstLane())
        InterlockedAdd(checksum[groupId.x & 3], total);
}

// CHECK: type: uint32_t
// CHECK-NEXT: 955777024
// CHECK-NEXT: 1031274496
// CHECK-NEXT: 1106771968
// CHECK-NEXT: 1182269440

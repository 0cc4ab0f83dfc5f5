/* libwebp's decoder of animations, which Pillow uses for still images too. */
#include "data/decode/decode.h"

#include <stdlib.h>
#include <string.h>
#include <webp/demux.h>

static int read_orientation(const WebPDemuxer *demuxer) {
    enum { EXIF_HEADER = 6 }; /* which only some writers put first */
    WebPChunkIterator exif;
    if (!WebPDemuxGetChunk(demuxer, "EXIF", 1, &exif))
        return 0;
    size_t skip =
        exif.chunk.size > EXIF_HEADER && memcmp(exif.chunk.bytes, "Exif", 4) == 0 ? EXIF_HEADER : 0;
    int orientation = exif_orientation(exif.chunk.bytes + skip, exif.chunk.size - skip);
    WebPDemuxReleaseChunkIterator(&exif);
    return orientation;
}

static bool first_frame_is_lossy(const WebPDemuxer *demuxer) {
    enum { LOSSLESS = 2 };
    WebPIterator frame;
    WebPBitstreamFeatures features;
    bool is_lossless =
        WebPDemuxGetFrame(demuxer, 1, &frame) &&
        WebPGetFeatures(frame.fragment.bytes, frame.fragment.size, &features) == VP8_STATUS_OK &&
        features.format == LOSSLESS;
    WebPDemuxReleaseIterator(&frame);
    return !is_lossless;
}

static Status read_first_frame(const WebPData *data, Decoded *decoded, Error *error) {
    error_set(error, "the WebP data is damaged or cut short");
    int width, height, time;
    Shape shape;
    if (!WebPGetInfo(data->bytes, data->size, &width, &height))
        return STATUS_BAD_INPUT;
    TRY(image_shape_from(&shape, height, width, 4, error));
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(data, NULL);
    WebPAnimInfo info;
    uint8_t *rgba;
    bool read = decoder && WebPAnimDecoderGetInfo(decoder, &info) &&
                (int)info.canvas_width == width && (int)info.canvas_height == height &&
                WebPAnimDecoderGetNext(decoder, &rgba, &time);
    if (read) {
        decoded->image = image_create(shape, SAMPLE_U8);
        decoded->alpha = ALPHA_STRAIGHT;
        memcpy(decoded->image.samples, rgba, shape_size(shape));
        if (first_frame_is_lossy(WebPAnimDecoderGetDemuxer(decoder)))
            decoded->lossy = "lossy WebP";
        if (decoded->config->exif_orientation)
            decoded->orientation = read_orientation(WebPAnimDecoderGetDemuxer(decoder));
    }
    WebPAnimDecoderDelete(decoder);
    return read ? STATUS_OK : STATUS_BAD_INPUT;
}

Status decode_webp(FILE *file, Decoded *decoded, Error *error) {
    uint8_t *bytes;
    size_t size;
    Status status = read_whole_file(file, &bytes, &size, error);
    if (status == STATUS_OK)
        status = read_first_frame(&(WebPData){bytes, size}, decoded, error);
    free(bytes);
    return status;
}

/* libwebp's decoder of animations, which Pillow uses for still images too. */
#include "data/decode/decode.h"

#include <string.h>
#include <webp/demux.h>

static Status read_first_frame(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error) {
    error_set(error, "the WebP data is damaged or cut short");
    enum { LOSSLESS = 2 };
    WebPBitstreamFeatures file;
    Shape shape;
    if (WebPGetFeatures(bytes, size, &file) != VP8_STATUS_OK)
        return STATUS_BAD_INPUT;
    TRY(image_shape_from(&shape, file.height, file.width, 4, error));
    decoded->lossy = file.format == LOSSLESS ? NULL : "lossy WebP"; /* an animation may be */
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&(WebPData){bytes, size}, NULL);
    WebPAnimInfo info;
    uint8_t *rgba;
    bool read = decoder && WebPAnimDecoderGetInfo(decoder, &info) &&
                (int)info.canvas_width == file.width && (int)info.canvas_height == file.height &&
                WebPAnimDecoderGetNext(decoder, &rgba, &(int){0});
    if (read) {
        decoded->image = image_create(shape, SAMPLE_U8);
        decoded->alpha = ALPHA_STRAIGHT;
        memcpy(decoded->image.samples, rgba, shape_size(shape));
        WebPChunkIterator exif;
        if (decoded->config->exif_orientation &&
            WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder), "EXIF", 1, &exif)) {
            decoded->orientation = exif_orientation(exif.chunk.bytes, exif.chunk.size);
            WebPDemuxReleaseChunkIterator(&exif);
        }
    }
    WebPAnimDecoderDelete(decoder);
    return read ? STATUS_OK : STATUS_BAD_INPUT;
}

Status decode_webp(FILE *file, Decoded *decoded, Error *error) {
    return decode_in_memory(file, read_first_frame, decoded, error);
}

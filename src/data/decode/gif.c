/* The first frame of a GIF. giflib gives the palette's indices, which a mask needs. */
#include "data/decode/decode.h"

#include <gif_lib.h>
#include <string.h>

static int read_bytes(GifFileType *gif, GifByteType *bytes, int size) {
    return (int)fread(bytes, 1, size, gif->UserData);
}

static bool find_frame(GifFileType *gif, GraphicsControlBlock *control) {
    GifRecordType type;
    while (DGifGetRecordType(gif, &type) && type != TERMINATE_RECORD_TYPE) {
        if (type == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageDesc(gif);
        int code;
        GifByteType *block;
        if (!DGifGetExtension(gif, &code, &block))
            return false;
        if (block && code == GRAPHICS_EXT_FUNC_CODE)
            DGifExtensionToGCB(block[0], block + 1, control);
        while (block)
            if (!DGifGetExtensionNext(gif, &block))
                return false;
    }
    return false;
}

/* GIF has no grey but a palette of greys, whose indices then mean nothing. */
static void look_up(Decoded *decoded, const ColorMapObject *map, int clear) {
    Colours colours = {0};
    bool is_grey = true;
    for (int i = 0; i < map->ColorCount; i++) {
        memcpy(colours[i], &map->Colors[i], 3);
        is_grey &= colours[i][0] == colours[i][1] && colours[i][0] == colours[i][2];
    }
    decoded->holds_indices = decoded->config->keeps_indices && !is_grey;
    if (decoded->holds_indices)
        return;
    decoded->alpha = clear == NO_TRANSPARENT_COLOR ? ALPHA_NONE : ALPHA_STRAIGHT;
    int channels = is_grey ? 1 : 3;
    for (int i = 0; i < PALETTE_INDICES; i++)
        colours[i][channels] = i == clear ? 0 : UINT8_MAX;
    look_up_colours(&decoded->image, colours, channels + (decoded->alpha != ALPHA_NONE));
}

static Status read_frame(GifFileType *gif, Decoded *decoded, Error *error) {
    GraphicsControlBlock control = {.TransparentColor = NO_TRANSPARENT_COLOR};
    const GifImageDesc *frame = &gif->Image;
    if (!find_frame(gif, &control) || !(frame->ColorMap || gif->SColorMap))
        return STATUS_BAD_INPUT;
    Shape shape;
    TRY(image_shape_from(&shape, max_int(gif->SHeight, frame->Top + frame->Height),
                         max_int(gif->SWidth, frame->Left + frame->Width), 1, error));
    decoded->image = image_create(shape, SAMPLE_U8);
    uint8_t *indices = decoded->image.samples;
    if (control.TransparentColor > 0) /* around the frame, as in Pillow */
        memset(indices, control.TransparentColor, shape_size(shape));
    static const int PASSES[][2] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}}; /* start and step */
    for (int pass = frame->Interlace; pass < (frame->Interlace ? COUNT_OF(PASSES) : 1); pass++)
        for (int y = PASSES[pass][0]; y < frame->Height; y += PASSES[pass][1])
            if (!DGifGetLine(gif, indices + (size_t)(frame->Top + y) * shape.width + frame->Left,
                             frame->Width))
                return STATUS_BAD_INPUT;
    look_up(decoded, frame->ColorMap ? frame->ColorMap : gif->SColorMap, control.TransparentColor);
    return STATUS_OK;
}

Status decode_gif(FILE *file, Decoded *decoded, Error *error) {
    error_set(error, "the GIF data is damaged or cut short");
    GifFileType *gif = DGifOpen(file, read_bytes, &(int){0});
    Status status = gif ? read_frame(gif, decoded, error) : STATUS_BAD_INPUT;
    DGifCloseFile(gif, &(int){0});
    return status;
}

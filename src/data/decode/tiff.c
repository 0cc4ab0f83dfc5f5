/* Reads the strips or tiles themselves: libtiff's RGBA reader loses depth and bands. */
#include "data/decode/decode.h"

#include "base/temporary.h"
#include "data/transforms/geometry.h"

#include <tiffio.h>

enum { MAX_PAGES = 1024, SPARE_TILE_BYTES = 64 << 20 };

/* How one page is stored. A strip is a tile as wide as the page. */
typedef struct {
    uint32_t height, width, tile_height, tile_width;
    uint16_t bits, samples, format, photometric, planar, compression;
    int bands; /* the samples that are read */
    bool is_premultiplied, keeps_indices;
} Page;

static int hear_error(TIFF *tiff, void *error, const char *module, const char *format,
                      va_list arguments) {
    (void)tiff, (void)module;
    char cause[256];
    vsnprintf(cause, sizeof cause, format, arguments);
    if (error)
        error_set(error, "the TIFF data is damaged or of a rare kind (%s)", cause);
    return 1;
}

static Page describe_page(TIFF *tiff, bool keeps_indices) {
    Page page = {.photometric = PHOTOMETRIC_MINISBLACK, .keeps_indices = keeps_indices};
    uint16_t extras, *extra_kinds;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.width);
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &page.photometric);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &page.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &page.samples);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &page.format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &page.planar);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &page.compression);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extras, &extra_kinds);
    if (TIFFIsTiled(tiff)) {
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &page.tile_height);
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &page.tile_width);
    } else {
        TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &page.tile_height);
        page.tile_height = page.tile_height < page.height ? page.tile_height : page.height;
        page.tile_width = page.width;
    }
    bool interleaved = page.planar == PLANARCONFIG_CONTIG;
    if (page.photometric == PHOTOMETRIC_YCBCR && page.compression == COMPRESSION_JPEG &&
        interleaved) {
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        page.photometric = PHOTOMETRIC_RGB;
    }
    /* Writers of four-band planes mark the last as alpha by habit, so planes are all kept. */
    bool has_alpha = interleaved && extras == 1 && extra_kinds[0] != EXTRASAMPLE_UNSPECIFIED;
    page.bands = page.samples - has_alpha;
    page.is_premultiplied = has_alpha && extra_kinds[0] == EXTRASAMPLE_ASSOCALPHA;
    return page;
}

/* Signed or wide integers, as NumPy's masks have them, are read as doubles. */
static bool has_numpy_integers(const Page *page) {
    bool is_wide = page->bits == 32 || page->bits == 64;
    return page->keeps_indices && page->photometric == PHOTOMETRIC_MINISBLACK &&
           (page->format == SAMPLEFORMAT_INT ? is_wide || page->bits == 8 || page->bits == 16
                                             : is_wide && page->format == SAMPLEFORMAT_UINT);
}

static Status check_page(const Page *page, SampleType *type, Error *error) {
    bool whole = page->format == SAMPLEFORMAT_UINT && page->bits >= 1 && page->bits <= 16;
    *type = SAMPLE_F64;
    if (has_numpy_integers(page))
        return STATUS_OK;
    if (!whole && !(page->format == SAMPLEFORMAT_IEEEFP && (page->bits == 32 || page->bits == 64)))
        return BAD_INPUT(error,
                         "its %d-bit samples are signed, or of another kind with no known scale; "
                         "save it with 8 or 16 unsigned bits, or in floating point",
                         page->bits);
    *type = whole ? (page->bits <= 8 ? SAMPLE_U8 : SAMPLE_U16)
                  : (page->bits == 32 ? SAMPLE_F32 : SAMPLE_F64);
    int kind = page->photometric;
    if (kind == PHOTOMETRIC_MINISBLACK || kind == PHOTOMETRIC_RGB ||
        (kind == PHOTOMETRIC_MINISWHITE && whole) ||
        (kind == PHOTOMETRIC_PALETTE && *type == SAMPLE_U8 && page->bands == 1) ||
        (kind == PHOTOMETRIC_SEPARATED && *type == SAMPLE_U8 && page->bands == 4))
        return STATUS_OK;
    return BAD_INPUT(
        error, "its colour model (TIFF's number %d) is not read; save it as grey or RGB", kind);
}

/* Sample `index` of a stored row. Depths other than 8 and 16 are packed from the high bit down. */
static double read_sample(const Page *page, const void *row, size_t index) {
    if (has_numpy_integers(page))
        return page->bits == 8    ? ((const int8_t *)row)[index]
               : page->bits == 16 ? ((const int16_t *)row)[index]
               : page->bits == 32 ? ((const int32_t *)row)[index]
                                  : (double)((const int64_t *)row)[index];
    if (page->format == SAMPLEFORMAT_IEEEFP)
        return page->bits == 32 ? ((const float *)row)[index] : ((const double *)row)[index];
    const uint8_t *bytes = row;
    unsigned bits = page->bits, largest = (1u << bits) - 1;
    unsigned value = bits == 8 ? bytes[index] : bits == 16 ? ((const uint16_t *)row)[index] : 0;
    for (size_t bit = index * bits; bits % 8 && bit < (index + 1) * bits; bit++)
        value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
    if (page->photometric == PHOTOMETRIC_MINISWHITE)
        value = largest - value;
    if (page->bits < 8 && page->photometric != PHOTOMETRIC_PALETTE && !page->keeps_indices)
        value = value * 255 / largest;
    return value;
}

/* Copies the part of a tile that lies on the page, into the channels from `channel` on. */
static void store_tile(Image *image, int channel, const Page *page, const uint8_t *tile,
                       size_t stride, Box box) {
    bool interleaved = page->planar == PLANARCONFIG_CONTIG;
    size_t samples = interleaved ? page->samples : 1, bands = interleaved ? page->bands : 1;
    for (size_t y = box.top; y < (size_t)box.top + box.height; y++, tile += stride)
        for (size_t x = 0; x < (size_t)box.width; x++) {
            size_t to = (y * page->width + box.left + x) * image->shape.channels + channel;
            for (size_t band = 0; band < bands; band++)
                image_set_value(image, to + band, read_sample(page, tile, x * samples + band));
        }
}

static Status read_page(TIFF *tiff, const Page *page, Image *image, int channel, Error *error) {
    bool tiled = TIFFIsTiled(tiff);
    size_t stride = tiled ? TIFFTileRowSize64(tiff) : TIFFScanlineSize64(tiff);
    double size = (double)stride * page->tile_height;
    if (size == 0 || size > 4.0 * (double)image_bytes(image) + SPARE_TILE_BYTES)
        return BAD_INPUT(error, "its TIFF tiles are empty or far larger than the image");
    TEMPORARY uint8_t *tile = allocate(page->tile_height, stride);
    for (int plane = 0; plane < (page->planar == PLANARCONFIG_CONTIG ? 1 : page->bands); plane++)
        for (size_t top = 0; top < page->height; top += page->tile_height)
            for (size_t left = 0; left < page->width; left += page->tile_width) {
                Box box = {(int)top, (int)left, min_int(page->tile_height, page->height - top),
                           min_int(page->tile_width, page->width - left)};
                tmsize_t length =
                    tiled ? TIFFReadTile(tiff, tile, left, top, 0, plane)
                          : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), tile,
                                                 (tmsize_t)size);
                if (length < (tmsize_t)(box.height * stride))
                    return STATUS_BAD_INPUT;
                store_tile(image, channel + plane, page, tile, stride, box);
            }
    return STATUS_OK;
}

static Status apply_palette(TIFF *tiff, Image *image) {
    uint16_t *palette[3];
    if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &palette[0], &palette[1], &palette[2]))
        return STATUS_BAD_INPUT;
    Image rgb = image_convert(image, 3, SAMPLE_U8);
    uint8_t *samples = rgb.samples;
    for (size_t i = 0; i < shape_size(rgb.shape); i++)
        samples[i] = palette[i % 3][samples[i]] >> 8;
    image_replace(image, rgb);
    return STATUS_OK;
}

/* Grey pages of one size are the channels of one image, as microscopes store them. Lists the
 * directories of all pages but the previews of others. */
static Status find_pages(TIFF *tiff, const Page *first, int *directories, int *pages,
                         Error *error) {
    for (int directory = 1; !TIFFLastDirectory(tiff); directory++) {
        uint32_t kind = 0;
        if (directory >= MAX_PAGES || !TIFFReadDirectory(tiff))
            return STATUS_BAD_INPUT;
        TIFFGetFieldDefaulted(tiff, TIFFTAG_SUBFILETYPE, &kind);
        if (kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK))
            continue;
        Page page = describe_page(tiff, false);
        if (page.height != first->height || page.width != first->width ||
            page.bits != first->bits || page.format != first->format || page.bands != 1 ||
            first->bands != 1 || page.photometric != first->photometric ||
            page.photometric > PHOTOMETRIC_MINISBLACK)
            return BAD_INPUT(error, "its pages are not grey channels of one size and depth; save "
                                    "each page as a file");
        directories[(*pages)++] = directory;
    }
    return STATUS_OK;
}

/* No compression does better than its best ratio. */
static double least_file_bytes(const Page *page) {
    static const int RATIOS[][2] = {{COMPRESSION_NONE, 1},
                                    {COMPRESSION_PACKBITS, 64},
                                    {COMPRESSION_DEFLATE, DEFLATE_BEST_RATIO},
                                    {COMPRESSION_ADOBE_DEFLATE, DEFLATE_BEST_RATIO},
                                    {COMPRESSION_LZW, 4096}};
    for (int i = 0; i < COUNT_OF(RATIOS); i++)
        if (page->compression == RATIOS[i][0])
            return (double)page->height * page->width * page->samples * page->bits / 8 /
                   RATIOS[i][1];
    return 0;
}

static Status read_image(TIFF *tiff, Decoded *decoded, Error *error) {
    Page page = describe_page(tiff, decoded->config->keeps_indices);
    SampleType type;
    Shape shape;
    int directories[MAX_PAGES] = {0}, pages = 1;
    uint16_t orientation; /* Pillow turns a TIFF file upright whether asked to or not */
    TIFFGetFieldDefaulted(tiff, TIFFTAG_ORIENTATION, &orientation);
    decoded->orientation = orientation;
    TRY(check_page(&page, &type, error));
    TRY(find_pages(tiff, &page, directories, &pages, error));
    bool reads_alpha =
        pages == 1 && page.bands > 0 && page.bands < page.samples &&
        (page.photometric == PHOTOMETRIC_MINISBLACK || page.photometric == PHOTOMETRIC_RGB);
    if (reads_alpha)
        decoded->alpha = page.is_premultiplied ? ALPHA_PREMULTIPLIED : ALPHA_STRAIGHT;
    decoded->alpha_may_be_a_band = true;
    TRY(image_shape_from(&shape, page.height, page.width,
                         (uint64_t)page.bands * pages + reads_alpha, error));
    if ((double)decoded->file_bytes < least_file_bytes(&page))
        return BAD_INPUT(error, "the TIFF data is damaged or cut short");
    if (page.compression == COMPRESSION_JPEG || page.compression == COMPRESSION_OJPEG)
        decoded->lossy = "TIFF with JPEG compression";
    decoded->image = image_create(shape, type);
    for (int i = 0; i < pages; i++) {
        if (!TIFFSetDirectory(tiff, directories[i]))
            return STATUS_BAD_INPUT;
        page = describe_page(tiff, page.keeps_indices);
        page.bands += reads_alpha;
        TRY(read_page(tiff, &page, &decoded->image, i, error));
    }
    if (page.photometric == PHOTOMETRIC_SEPARATED)
        cmyk_to_rgb(&decoded->image, false);
    bool has_palette = page.photometric == PHOTOMETRIC_PALETTE;
    decoded->holds_indices = has_palette && page.keeps_indices;
    return has_palette && !page.keeps_indices ? apply_palette(tiff, &decoded->image) : STATUS_OK;
}

static tmsize_t read_bytes(thandle_t file, void *bytes, tmsize_t size) {
    return (tmsize_t)fread(bytes, 1, size, file);
}

static toff_t seek(thandle_t file, toff_t to, int from) {
    bool is_there = from == SEEK_SET && ftello(file) == (off_t)to; /* which keeps the buffer */
    return is_there || fseeko(file, (off_t)to, from) == 0 ? ftello(file) : -1;
}

static toff_t size_of(thandle_t file) {
    toff_t at = ftello(file), size = seek(file, 0, SEEK_END);
    return seek(file, at, SEEK_SET) == at ? size : 0;
}

static int leave_open(thandle_t file) {
    (void)file;
    return 0;
}

Status decode_tiff(FILE *file, Decoded *decoded, Error *error) {
    /* libtiff replaces this where it knows more. */
    error_set(error, "the TIFF data is damaged, or over the limit of %d pages", MAX_PAGES);
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, hear_error, error);
    TIFFOpenOptionsSetWarningHandlerExtR(options, hear_error, NULL);
    TIFF *tiff = TIFFClientOpenExt("file", "rm", file, read_bytes, read_bytes, seek, leave_open,
                                   size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    if (!tiff)
        return STATUS_BAD_INPUT;
    Status status = read_image(tiff, decoded, error);
    TIFFCleanup(tiff); /* leaves the file open */
    return status;
}

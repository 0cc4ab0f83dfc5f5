#include "io/weights/checkpoint.h"
#include "sample.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The header has ' for ", which keeps it readable here. */
static void write_file(const char *header, const void *data, size_t size) {
    char *json = text_replace(header, "'", "\"");
    uint64_t length = strlen(json);
    FILE *file = fopen("w.safetensors", "wb");
    fwrite(&length, sizeof length, 1, file);
    fputs(json, file);
    fwrite(data, 1, size, file);
    fclose(file);
    free(json);
}

static Checkpoint read_file(void) {
    Checkpoint weights;
    Error error = {0};
    if (weights_read(&weights, "w.safetensors", &error) != STATUS_OK)
        fail_msg("%s", error.message);
    return weights;
}

static void each_type_gives_its_values(void **state) {
    (void)state;
    const struct {
        const char *dtype, *bytes;
        int size;
        double values[2];
    } cases[] = {
        {"F32", "\0\0\x80\x3f\0\0\x20\xc0", 8, {1, -2.5}},
        {"F64", "\0\0\0\0\0\0\xf0\x3f\0\0\0\0\0\0\x04\xc0", 16, {1, -2.5}},
        {"F16", "\0\x3c\0\xc1", 4, {1, -2.5}},
        {"F16", "\xff\x7b\x01\0", 4, {65504, 0x1p-24}},
        {"BF16", "\x80\x3f\x20\xc0", 4, {1, -2.5}},
        {"I64", "\x07\0\0\0\x01\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff", 16, {0x1p32 + 7, -1}},
        {"I32", "\x07\0\0\0\0\0\0\x80", 8, {7, -0x1p31}},
        {"I16", "\x07\0\xfe\xff", 4, {7, -2}},
        {"I8", "\x7f\x80", 2, {127, -128}},
        {"U8", "\x7f\x80", 2, {127, 128}},
        {"BOOL", "\1\0", 2, {1, 0}},
        {"F8_E5M2", "\x7b\xc1", 2, {57344, -2.5}},
        {"F8_E4M3", "\x7e\xc2", 2, {448, -2.5}},
        {"F8_E4M3", "\x01\x38", 2, {0x1p-9, 1}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char *header = format_text("{'a':{'dtype':'%s','shape':[1,2],'data_offsets':[0,%d]}}",
                                   cases[i].dtype, cases[i].size);
        write_file(header, cases[i].bytes, cases[i].size);
        Checkpoint weights = read_file();
        for (int j = 0; j < 2; j++)
            assert_near(array_get(weights.sections[SECTION_PARAMETERS].items, j),
                        cases[i].values[j], 0);
        checkpoint_free(&weights);
        free(header);
    }
}

static void order_and_alignment_are_free(void **state) {
    (void)state;
    write_file("{'scalar':{'shape':[],'data_offsets':[1,5],'dtype':'F32'},"
               "'__metadata__':{'mean':'not ours'},"
               "'byte':{'dtype':'U8','shape':[1],'data_offsets':[0,1]},"
               "'empty':{'dtype':'F32','shape':[3,0],'data_offsets':[1,1]}}  ",
               "\x09\0\0\x80\x3f", 5);
    Checkpoint weights = read_file();
    const Arrays *arrays = &weights.sections[SECTION_PARAMETERS];
    assert_int_equal(arrays->count, 3);
    assert_int_equal(arrays_find(arrays, "scalar")->rank, 0);
    assert_near(array_get(arrays_find(arrays, "scalar"), 0), 1, 0);
    assert_int_equal(weights.info.mean.count, 0);
    assert_null(weights.info.config);
    checkpoint_free(&weights);
}

#define BYTES(name, shape, offsets) \
    "'" name "':{'dtype':'U8','shape':" shape ",'data_offsets':" offsets "}"

static void malformed_files_are_refused(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"{" BYTES("a", "[4]", "[0,4]"), "not valid JSON"},
        {"{" BYTES("a", "[2]", "[0,2]") "," BYTES("a", "[2]", "[2,4]") "}", "duplicate"},
        {"{" BYTES("a", "[1]", "[0,1]") "," BYTES("b", "[2]", "[2,4]") "}", "b follows a hole"},
        {"{" BYTES("a", "[3]", "[0,3]") "," BYTES("b", "[2]", "[2,4]") "}", "b overlaps"},
        {"{" BYTES("a", "[3]", "[0,4]") "}", "a has a size that disagrees with its shape"},
        {"{" BYTES("a", "[3]", "[0,3]") "}", "goes on past its tensors"},
        {"{" BYTES("a", "[500000000]", "[0,500000000]") "}", "a is cut short"},
        {"{" BYTES("a", "[4]", "[4,0]") "}", "two rising offsets"},
        {"{" BYTES("a", "[4]", "[-4,0]") "}", "two rising offsets"},
        {"{" BYTES("a", "[4]", "[0,4,4]") "}", "two rising offsets"},
        {"{" BYTES("a", "[-2,-2]", "[0,4]") "}", "not whole numbers"},
        {"{" BYTES("a", "[4.0]", "[0,4]") "}", "not whole numbers"},
        {"{" BYTES("a", "[1,1,1,1,4]", "[0,4]") "}", "at most 4 axes"},
        {"{" BYTES("a", "[4,4611686018427387905]", "[0,4]") "}", "over the limit"},
        {"{'a':{'dtype':'F8_E8M0','shape':[4],'data_offsets':[0,4]}}", "a has the type F8_E8M0"},
        {"{'a':{'dtype':'F8_E4M3','shape':[4],'data_offsets':[0,4]}}",
         "a has values that are not fin"},
        {"{'a':{'dtype':'F32','shape':[],'data_offsets':[0,4]}}", "a has values that are not fin"},
        {"{'a':{'dtype':'F16','shape':[2],'data_offsets':[0,4]}}", "a has values that are not fin"},
        {"{'a':7}", "a needs a dtype"},
        {"{'__metadata__':{'n':1}," BYTES("a", "[4]", "[0,4]") "}", "strings alone"},
        {"{'__metadata__':{'cohort.mean':'[1]'}," BYTES("a", "[4]", "[0,4]") "}", "is damaged"},
        {"[]", "neither safetensors nor HDF5"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_file(cases[i][0], "\0\0\xc0\x7f", 4);
        assert_refused(weights_read, "w.safetensors", cases[i][1]);
    }
    write_file("{}", "", 0);
    assert_refused(weights_read, "w.safetensors", "holds no parameters");
    write_bytes("w.safetensors", "\xff\xff\xff\xff\xff\xff\xff\xff{}", 10);
    assert_refused(weights_read, "w.safetensors", "the header is over the limit");
    write_bytes("w.safetensors", "\x80\0\0\0\0\0\0\0{}", 10);
    assert_refused(weights_read, "w.safetensors", "the header is cut short");
    assert_refused(weights_read, ".", "a folder with no model.safetensors");
    assert_refused(weights_read, "none", "No such file");
}

static void pickles_get_the_line_that_converts_them(void **state) {
    (void)state;
    write_bytes("new.pt", "PK\3\4\0\0\x08\x08\0\0", 10);
    assert_refused(weights_read, "new.pt", "sys.argv[2])' 'new.pt' weights.safetensors");
    write_bytes("it's old.pth", "\x80\x02\x8a\x0al\xfc\x9c\x46\xf9 ", 10);
    assert_refused(weights_read, "it's old.pth", "'it'\\''s old.pth' weights.safetensors");
}

static void a_prefix_goes_only_if_every_name_has_it(void **state) {
    (void)state;
    write_file("{" BYTES("model.module.a", "[]", "[0,1]") "," BYTES("model.b", "[]", "[1,2]") "}",
               "12", 2);
    Checkpoint weights = read_file();
    assert_string_equal(weights.wrappers, "model.");
    assert_non_null(arrays_find(&weights.sections[SECTION_PARAMETERS], "module.a"));
    assert_non_null(arrays_find(&weights.sections[SECTION_PARAMETERS], "b"));
    checkpoint_free(&weights);
}

static void an_export_comes_back_with_its_preprocessing(void **state) {
    (void)state;
    Checkpoint sample = sample_checkpoint(5);
    Arrays *tensors = &sample.sections[SECTION_BUFFERS];
    arrays_append(tensors, array_create("odd", ELEMENT_F32, 1, (int[]){3}));
    strings_append(&sample.info.class_names, "caf\xe9");
    assert_int_equal(
        safetensors_write("w.safetensors", tensors, weights_metadata(&sample.info), &(Error){0}),
        STATUS_OK);

    Checkpoint weights = read_file();
    for (int i = 0; i < tensors->count; i++)
        assert_true(
            same_array(&tensors->items[i],
                       arrays_find(&weights.sections[SECTION_PARAMETERS], tensors->items[i].name)));
    assert_string_equal(weights.info.config, sample.info.config);
    assert_string_equal(weights.info.class_names.items[1], sample.info.class_names.items[1]);
    assert_string_equal(weights.info.class_names.items[2], "caf\xef\xbf\xbd");
    assert_memory_equal(&weights.info.input, &sample.info.input, sizeof(Shape));
    assert_memory_equal(weights.info.mean.values, sample.info.mean.values, 2 * sizeof(double));
    assert_memory_equal(weights.info.std.values, sample.info.std.values, 2 * sizeof(double));
    checkpoint_free(&weights);
    checkpoint_free(&sample);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_type_gives_its_values),
        scratch_test(order_and_alignment_are_free),
        scratch_test(malformed_files_are_refused),
        scratch_test(pickles_get_the_line_that_converts_them),
        scratch_test(a_prefix_goes_only_if_every_name_has_it),
        scratch_test(an_export_comes_back_with_its_preprocessing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

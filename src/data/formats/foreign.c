/* Files that people often have and that Cohort does not read. Each is told what to do. */
#include "data/formats/source.h"

/* Python programs. They take the input and the output, and never overwrite a file. */
static const char CONVERT_NPZ[] = "import sys,h5py,numpy as np; f=h5py.File(sys.argv[2],\"x\"); "
                                  "f.update({k:np.char.encode(v) if v.dtype.kind==\"U\" else v "
                                  "for k,v in np.load(sys.argv[1]).items()}); f.close()";
static const char CONVERT_PICKLES[] =
    "import sys,os,glob,pickle,h5py,numpy as np; p,out,*names=sys.argv[1:]; "
    "text=lambda s:s.decode() if type(s) is bytes else s; "
    "load=lambda d,*names:[{text(k):v for k,v in pickle.load(open(n,\"rb\"),encoding=\"bytes\")"
    ".items()} for g in names for n in sorted(glob.glob(os.path.join(glob.escape(d),g)))]; "
    "d,n=os.path.split(p); d=p if names else d; sets=load(d,*names or [glob.escape(n)]); "
    "x=np.concatenate([s[\"data\"] for s in sets]).reshape(-1,3,32,32).transpose(0,2,3,1); "
    "y=np.concatenate([s.get(\"fine_labels\",s.get(\"labels\")) for s in sets]); "
    "f=h5py.File(out,\"x\"); f.update(images=x,labels=y); "
    "[f.update(classes=m.get(\"fine_label_names\",m.get(\"label_names\"))) "
    "for m in load(d,\"*meta\")]; f.close()";

#define ZIP "PK\3\4"
#define SPREADSHEET "a spreadsheet; save it as \"CSV UTF-8\""
#define ARCHIVE "an archive; unpack it, and name the folder or the list inside"
#define COMPRESSED(how) \
    "compressed, so it cannot be read in place; " how " makes a plain .tar of it"
#define USE_SHARDS "save its images in a folder for each class, or in tars of KEY.jpg and KEY.cls"
#define USE_H5PY "with h5py, as /images (N x H x W x C) and /labels"

/* Those that need no program. The first that fits a file's head names it. */
static const struct {
    const char *start, *inside, *advice;
} KINDS[] = {
    {ZIP, "[Content_Types]", SPREADSHEET},
    {ZIP, "opendocument", SPREADSHEET},
    {ZIP, "docProps/", SPREADSHEET},
    {ZIP, "xl/", SPREADSHEET},
    {"\xd0\xcf\x11\xe0", "", SPREADSHEET},
    {ZIP, "data.pkl", "a file from torch.save; save its tensors " USE_H5PY},
    {ZIP, "", ARCHIVE},
    {"\x93NUMPY", "", "a single NumPy array; save images and labels in one file " USE_H5PY},
    {"PAR1\x15", "", "a Parquet table; " USE_SHARDS},
    {"BZh", "1AY&SY", COMPRESSED("bunzip2")},
    {"\3757zXZ", "", COMPRESSED("unxz")},
    {"\x28\xb5\x2f\xfd", "", COMPRESSED("unzstd")},
    {"MATLAB 5.0", "", "a MATLAB file; read it with scipy.io.loadmat, and save it " USE_H5PY},
};

static bool head_is(const Probe *probe, const char *start, const char *inside) {
    return memcmp(probe->head, start, strlen(start)) == 0 &&
           memmem(probe->head, sizeof probe->head, inside, strlen(inside));
}

static const char *plain_advice(const Probe *probe) {
    for (int i = 0; i < COUNT_OF(KINDS); i++)
        if (head_is(probe, KINDS[i].start, KINDS[i].inside))
            return KINDS[i].advice;
    /* An object or a list of objects. A list of images may well start with a bracket. */
    char *text = arena_text("%.63s", probe->head), next = 0;
    if ((sscanf(text, "{ %c", &next) == 1 || sscanf(text, "[ { %c", &next) == 1) && next == '"')
        return probe->wants_masks ? "JSON, which may hold polygons or run lengths as COCO's does; "
                                    "draw them into a PNG mask for each image"
                                  : "JSON; write it as a CSV list with the columns path and label";
    const char *name = basename(probe->path);
    if (head_is(probe, "\x1f\x8b", "") && (strstr(name, ".tar") || strstr(name, ".tgz")))
        return COMPRESSED("gunzip");
    /* It has no mark. A record begins with its length in 64 bits, and a checksum. */
    bool has_record =
        probe->size > 12 && !memcmp(probe->head + 4, "\0\0\0", 4) && probe->head[12] == '\n';
    bool is_named =
        strstr(name, "tfrec") || strstr(name, "-of-") || text_ends_with(name, ".record");
    return has_record && is_named ? "TensorFlow's TFRecord; " USE_SHARDS : NULL;
}

static Status advise_conversion(const char *path, const char *what, const char *program,
                                const char *ending, const char *arguments, Error *error) {
    size_t length = strlen(path) - (text_ends_with(path, ".npz") ? 4 : text_ends_with(path, "/"));
    char *out = arena_text("%.*s%s.h5", (int)length, path, ending);
    return BAD_INPUT(error,
                     "%s is %s convert it with this command, and then name %s:\n"
                     "  python3 -c '%s' %s %s%s",
                     path, what, out, program, shell_word(path), shell_word(out), arguments);
}

Status refuse_foreign(const Probe *probe, bool validation, Error *error) {
    const char *path = probe->path, *advice = plain_advice(probe);
    bool has_batches = folder_has_file(path, "data_batch_1") ||
                       (folder_has_file(path, "train") && folder_has_file(path, "meta"));
    if (has_batches && !cifar_format.recognises(probe))
        return advise_conversion(path, "CIFAR's Python version, which is made of pickles;",
                                 CONVERT_PICKLES, validation ? "-test" : "-train",
                                 validation ? " test_batch test" : " 'data_batch_?' train", error);
    if (probe->head[0] == 0x80 && probe->head[1] >= 2 && probe->head[1] <= 5)
        return advise_conversion(path,
                                 "a Python pickle, and loading one runs its code. Save its arrays "
                                 "with h5py, as /images and /labels. If it is a batch of CIFAR,",
                                 CONVERT_PICKLES, "", "", error);
    if (head_is(probe, ZIP, ".npy"))
        return advise_conversion(path, "NumPy's .npz;", CONVERT_NPZ, "", "", error);
    return advice ? BAD_INPUT(error, "%s is %s", path, advice) : STATUS_OK;
}

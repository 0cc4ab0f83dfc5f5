/* Files that people often have and that Cohort does not read. Each is told what to do. */
#include "data/formats/image_files.h"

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

static bool starts_with(const Probe *probe, const char *magic) {
    return strncmp((const char *)probe->head, magic, strlen(magic)) == 0;
}

static bool is_pickle(const Probe *probe) {
    return probe->head[0] == 0x80 && probe->head[1] >= 2 && probe->head[1] <= 5;
}

static bool is_folder_of_pickles(const Probe *probe) {
    return probe->is_folder &&
           (folder_has_file(probe->path, "data_batch_1") ||
            (folder_has_file(probe->path, "train") && folder_has_file(probe->path, "meta"))) &&
           !cifar_format.recognises(probe);
}

static bool is_zip_with(const Probe *probe, const char *name) {
    return starts_with(probe, "PK\3\4") &&
           memmem(probe->head, sizeof probe->head, name, strlen(name));
}

/* An object or a list of objects. A list of images may well start with a bracket. */
static bool is_json(const Probe *probe) {
    char text[64] = "", next = 0;
    memcpy(text, probe->head, sizeof text - 1);
    return (sscanf(text, "{ %c", &next) == 1 || sscanf(text, "[ { %c", &next) == 1) && next == '"';
}

/* What the file is and what to do with it, where that needs no program; or NULL. */
static const char *plain_advice(const Probe *probe) {
    if (is_zip_with(probe, "[Content_Types]") || is_zip_with(probe, "opendocument") ||
        is_zip_with(probe, "docProps/") || is_zip_with(probe, "xl/") ||
        starts_with(probe, "\xd0\xcf\x11\xe0"))
        return "a spreadsheet; save it as \"CSV UTF-8\"";
    if (is_zip_with(probe, "data.pkl"))
        return "a file from torch.save; save its tensors with h5py, as /images and /labels";
    if (starts_with(probe, "PK\3\4") || memcmp(probe->head + 257, "ustar", 5) == 0)
        return "an archive; unpack it, and name the folder or the list inside";
    if (starts_with(probe, "\x93NUMPY"))
        return "a single NumPy array; save the images and the labels in one file with h5py, as "
               "/images and /labels";
    if (starts_with(probe, "PAR1") && !probe->is_text)
        return "a Parquet table; save its images in a folder for each class";
    if (starts_with(probe, "MATLAB 5.0"))
        return "a MATLAB file; read it with scipy.io.loadmat, and save it with h5py as /images "
               "(N x H x W x C) and /labels";
    if (is_json(probe))
        return "JSON; write it as a CSV list with the columns path and label";
    return NULL;
}

static bool recognises(const Probe *probe) {
    return is_pickle(probe) || is_folder_of_pickles(probe) || plain_advice(probe);
}

static Status advise_conversion(const char *path, const char *what, const char *program,
                                const char *ending, const char *arguments, Error *error) {
    size_t length = strlen(path) - (text_ends_with(path, ".npz") ? 4 : text_ends_with(path, "/"));
    char *out = arena_text("%.*s%s.h5", (int)length, path, ending);
    return BAD_INPUT(error,
                     "%s is %s convert it with this command, and then name %s:\n"
                     "  python3 -c '%s' %s %s%s",
                     path, what, out, program, (char *)arena_keep(text_for_shell(path)),
                     (char *)arena_keep(text_for_shell(out)), arguments);
}

static Status refuse(Source *source, const Probe *probe, Error *error) {
    if (is_folder_of_pickles(probe))
        return advise_conversion(probe->path, "CIFAR's Python version, which is made of pickles;",
                                 CONVERT_PICKLES, source->validation ? "-test" : "-train",
                                 source->validation ? " test_batch test" : " 'data_batch_?' train",
                                 error);
    if (is_pickle(probe))
        return advise_conversion(probe->path,
                                 "a Python pickle, and loading one runs its code. Save its arrays "
                                 "with h5py, as /images and /labels. If it is a batch of CIFAR,",
                                 CONVERT_PICKLES, "", "", error);
    if (is_zip_with(probe, ".npy"))
        return advise_conversion(probe->path, "NumPy's .npz;", CONVERT_NPZ, "", "", error);
    return BAD_INPUT(error, "%s is %s", probe->path, plain_advice(probe));
}

const Format foreign_format = {recognises, refuse, NULL, NULL};

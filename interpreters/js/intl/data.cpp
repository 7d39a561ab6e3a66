// Takes the place of ICU's udata.cpp and umapfile.cpp, so that each item of data is read from the host when
// it is first used.

#include <cstdlib>
#include <cstring>

#include "../flatrun.h"
#include "udatamem.h"
#include "umapfile.h"

UBool uprv_mapFile(UDataMemory *item, const char *path, UErrorCode *) {
    Bytes bytes;
    if (!flatrun_ask("read", path, strlen(path), &bytes)) return false;
    item->pHeader = reinterpret_cast<const DataHeader *>(bytes.start);
    item->mapAddr = bytes.start;
    item->length = bytes.length;
    return true;
}

void uprv_unmapFile(UDataMemory *item) {
    free(item->mapAddr);
    item->mapAddr = nullptr;
}

// `package` is null for the top folder, or ends in a hyphen and a folder's name, as "icudt78l-zone" does.
UDataMemory *udata_openChoice(const char *package, const char *type, const char *name,
                              UDataMemoryIsAcceptable *is_acceptable, void *context, UErrorCode *status) {
    UDataMemory *item = UDataMemory_createNewInstance(status);
    if (!item) return nullptr;
    std::string path = "/runtime/icu/";
    if (const char *hyphen = package ? strchr(package, '-') : nullptr) path.append(hyphen + 1).append("/");
    path.append(name).append(".").append(type);

    bool is_found = uprv_mapFile(item, path.c_str(), status);
    if (is_found && is_acceptable(context, type, name, &item->pHeader->info)) return item;
    *status = is_found ? U_INVALID_FORMAT_ERROR : U_FILE_ACCESS_ERROR;
    udata_close(item);
    return nullptr;
}

#include "data/sources/downloads.h"

#include "base/environment.h"
#include "base/text.h"
#include "formats/archive.h"

namespace gradus {
namespace {

std::string file_name(const RemoteFile& file) { return file.url.substr(file.url.rfind('/') + 1); }

void fetch(const Download& owner, RemoteFile file, const fs::path& path) {
  if (const auto mirror = environment_variable("GRADUS_DATA_MIRROR")) {
    const std::string_view base = *mirror;
    file.url =
        fmt::format("{}/{}/{}", base.substr(0, base.find_last_not_of('/') + 1), owner.name, file_name(file));
  }
  download(file, path,
           "try again, which goes on from here; or fetch the files yourself and pass their folder");
}

}  // namespace

// The addresses, sizes and checksums are those that TensorFlow Datasets publishes.
const std::vector<Download>& named_downloads() {
  static const std::string kMnist = "https://storage.googleapis.com/cvdf-datasets/mnist/";
  static const std::string kFashion = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/";
  static const std::string kCifar = "https://www.cs.toronto.edu/~kriz/";
  static const std::vector<Download> kDownloads{
      {"mnist",
       {{kMnist + "train-images-idx3-ubyte.gz", 9912422,
         "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"},
        {kMnist + "train-labels-idx1-ubyte.gz", 28881,
         "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"},
        {kMnist + "t10k-images-idx3-ubyte.gz", 1648877,
         "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"},
        {kMnist + "t10k-labels-idx1-ubyte.gz", 4542,
         "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"}},
       {28, 28, 1},
       10,
       "MNIST",
       {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}},
      {"fashion_mnist",
       {{kFashion + "train-images-idx3-ubyte.gz", 26421880,
         "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"},
        {kFashion + "train-labels-idx1-ubyte.gz", 29515,
         "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"},
        {kFashion + "t10k-images-idx3-ubyte.gz", 4422102,
         "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"},
        {kFashion + "t10k-labels-idx1-ubyte.gz", 5148,
         "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"}},
       {28, 28, 1},
       10,
       "FashionMNIST",
       {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot"}},
      {"cifar10",
       {{kCifar + "cifar-10-binary.tar.gz", 170052171,
         "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"}},
       {32, 32, 3},
       10,
       "cifar-10-batches-bin"},
      {"cifar100",
       {{kCifar + "cifar-100-binary.tar.gz", 168513733,
         "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"}},
       {32, 32, 3},
       100,
       "cifar-100-binary"}};
  return kDownloads;
}

fs::path ensure_downloaded(const Download& download, const fs::path& root) {
  fs::path folder = root / download.name;
  std::error_code ignored;
  if (path_exists(folder) && !fs::is_empty(folder, ignored)) return folder;
  make_writable_folder(root);

  const fs::path fetched = root / fmt::format(".{}.download", download.name);  // It outlasts a failure.
  const fs::path partial = root / fmt::format(".{}.{}.partial", download.name, unique_suffix());
  try {
    for (const RemoteFile& file : download.files) fetch(download, file, fetched / file_name(file));
    make_writable_folder(partial);
    for (const RemoteFile& file : download.files) {
      const std::string name = file_name(file);
      if (name.ends_with(".tar.gz")) {
        unpack_flat(fetched / name, partial);
      } else {
        write_file(partial / name, read_file(fetched / name));
      }
    }
    fs::rename(partial, folder);
  } catch (...) {
    fs::remove_all(partial, ignored);
    fs::remove(fetched, ignored);                                      // Only if it is empty.
    if (!path_exists(folder) || fs::is_empty(folder, ignored)) throw;  // Else another process finished first.
  }
  fs::remove_all(fetched, ignored);
  return folder;
}

}  // namespace gradus

#include "data/sources/downloads.h"

#include <cstdlib>

#include "base/digest.h"
#include "data/source.h"
#include "support/loopback_server.h"
#include "support/support.h"

namespace gradus::test {
namespace {

Download one_file(const LoopbackServer& server, const std::string& path, const std::string& content) {
  return {"set", {{server.url(path), std::ssize(content), sha256(content)}}};
}

TEST(Downloads, FollowRedirectsAndComeOnlyOnce) {
  const LoopbackServer server(
      {{"/a.gz", "HTTP/1.0 302 Found\r\nLocation: /moved\r\n\r\n"}, {"/moved", LoopbackServer::ok("abc")}});
  const TemporaryFolder root;
  const Download download{
      "set", {{server.url("/a.gz"), 3, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}}};
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(read_file(ensure_downloaded(download, root.path()) / "a.gz"), "abc");
  EXPECT_EQ(server.requests(), 2);
}

TEST(Downloads, AnArchiveFromTarBecomesADataSet) {
  const TemporaryFolder work;
  work.write("cifar-10-batches-bin/data_batch_1.bin", std::string(2 * 3073L, '\3'));
  ASSERT_EQ(
      std::system(("cd '" + work.path().string() + "' && tar czf c.tar.gz cifar-10-batches-bin").c_str()), 0);
  const std::string archive = read_file(work.path() / "c.tar.gz");
  const LoopbackServer server({{"/c.tar.gz", LoopbackServer::ok(archive)}});
  const fs::path folder = ensure_downloaded(one_file(server, "/c.tar.gz", archive), work.path());
  EXPECT_THAT(open_source(folder, "").train.labels, ElementsAre(3, 3));
}

TEST(Downloads, ABrokenTransferIsRetriedAndALaterOneGoesOnFromItsBytes) {
  const TemporaryFolder root;
  const LoopbackServer broken({{"/a", "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\na"}});
  EXPECT_THAT(error_of([&] { ensure_downloaded(one_file(broken, "/a", "abc"), root.path()); }),
              HasSubstr("partial file"));
  EXPECT_GE(broken.requests(), 5);
  const LoopbackServer rest({{"/a", "HTTP/1.0 206 Partial Content\r\nContent-Range: bytes 1-2/3\r\n\r\nbc"}});
  EXPECT_EQ(read_file(ensure_downloaded(one_file(rest, "/a", "abc"), root.path()) / "a"), "abc");
  EXPECT_THAT(files_in(root.path()), ElementsAre(root.path() / "set"));
}

TEST(Downloads, AFailureSaysWhyAndLeavesNoDataSet) {
  const LoopbackServer server({{"/good", LoopbackServer::ok("abc")},
                               {"/other", LoopbackServer::ok("abd")},
                               {"/long", LoopbackServer::ok("abcd")},
                               {"/short", LoopbackServer::ok("ab")},
                               {"/no.tar.gz", LoopbackServer::ok("abc")}});
  for (const auto& [path, cause] : {std::pair{"/other", "does not match its checksum"},
                                    {"/long", "more than the expected 3 bytes"},
                                    {"/short", "it has 2 bytes, not 3"},
                                    {"/gone", "answered 404"},
                                    {"/no.tar.gz", "cannot be unpacked"}}) {
    const TemporaryFolder root;
    Download download = one_file(server, "/good", "abc");
    download.files.push_back(one_file(server, path, "abc").files[0]);
    EXPECT_THAT(error_of([&] { ensure_downloaded(download, root.path()); }), HasSubstr(cause));
    EXPECT_FALSE(path_exists(root.path() / "set"));
  }
}

}  // namespace
}  // namespace gradus::test

// Reads whole files, with errors that name the file.
#pragma once

#include <support/program.hpp>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace support {

struct file_closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

inline std::string read_file(const std::string& path) {
  const auto failure = [&] { return std::runtime_error("cannot read " + path + ": " + std::strerror(errno)); };
  const std::unique_ptr<std::FILE, file_closer> file(std::fopen(path.c_str(), "rb"));
  if (!file) throw failure();
  std::string bytes;
  if (std::filesystem::is_regular_file(path)) bytes.reserve(std::filesystem::file_size(path));
  std::string block(std::size_t{1} << 20, '\0');
  while (std::feof(file.get()) == 0) {
    bytes.append(block, 0, std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw failure();
  }
  return bytes;
}

// Throws if the bytes are an archive or compressed, and says which kind.
inline void refuse_packed(std::string_view bytes) {
  using namespace std::string_view_literals;
  const auto has = [&](std::string_view mark, std::size_t at = 0) {
    return bytes.size() >= at && bytes.substr(at, mark.size()) == mark;
  };
  expect(!has("\x1f\x8b"), "the file is compressed with gzip: unpack it first");
  expect(!has("BZh"), "the file is compressed with bzip2: unpack it first");
  expect(!has("\xfd\x37zXZ"), "the file is compressed with xz: unpack it first");
  expect(!has("\x28\xb5\x2f\xfd"), "the file is compressed with zstd: unpack it first");
  expect(!has("ustar\0"sv, 257) && !has("ustar  \0"sv, 257), "this is a tar archive: unpack it first");
  if (!has("PK")) return;
  const auto lists = [&](std::string_view name) { return bytes.rfind(name) != std::string_view::npos; };
  expect(!lists("format.npy") || !lists("shape.npy"),
         "this is a sparse matrix in SciPy's .npz format: write it as Matrix Market, with scipy.io.mmwrite");
  expect(!lists(".npy"), "this is a .npz archive: unpack it, and give one of its .npy files");
  throw std::runtime_error("this is a zip archive: unpack it first");
}

// Calls parse(bytes), and puts the path before the message of whatever that throws.
template <class Parse>
auto parse_file(const std::string& path, const Parse& parse) {
  try {
    const std::string bytes = read_file(path);
    try {
      return parse(bytes);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(path + ": " + error.what());
    }
  } catch (const std::bad_alloc&) {
    throw std::runtime_error(path + ": the file is too large for this machine's memory");
  }
}

} // namespace support

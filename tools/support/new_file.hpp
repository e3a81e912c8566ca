// An output file that never replaces another.
#pragma once

#include <support/files.hpp>

namespace support {

// Claims a path at once, so that a bad one fails before a long run. It never replaces a file, and removes its own
// if nothing gets written.
class new_file {
 public:
  explicit new_file(std::string path) : path_(std::move(path)), file_(std::fopen(path_.c_str(), "wbx")) {
    if (file_) return;
    throw std::runtime_error("cannot create " + path_ + ": " +
                             (errno == EEXIST ? "it exists, and is left as it is" : std::strerror(errno)));
  }
  new_file(const new_file&) = delete;
  new_file& operator=(const new_file&) = delete;
  ~new_file() {
    if (file_) std::remove(path_.c_str());
  }

  void write(const std::string& text) {
    const bool written =
        std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size() && std::fflush(file_.get()) == 0;
    if (!written) throw std::runtime_error("cannot write " + path_ + ": " + std::strerror(errno));
    file_.reset();
  }

 private:
  std::string path_;
  std::unique_ptr<std::FILE, file_closer> file_;
};

} // namespace support

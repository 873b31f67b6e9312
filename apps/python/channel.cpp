#include <mirrorflow/apps/python/channel.hpp>

#include <utility>

namespace mirrorflow {

namespace nb = nanobind;

void Channel::work(const std::function<void()>& task) {
  std::exception_ptr thrown;
  {
    const nb::gil_scoped_release released;
    const StopScope scope(&stop_);
    try {
      task();
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
    if (gate_.test_and_set()) gate_.wait(true);
  }
  if (thrown) std::rethrow_exception(thrown);
}

void Channel::post(Kind kind, std::string text) {
  const std::scoped_lock lock(mutex_);
  messages_.emplace_back(kind, std::move(text));
}

nb::list Channel::take_messages() {
  const std::scoped_lock lock(mutex_);
  nb::list taken;
  for (const auto& [kind, text] : std::exchange(messages_, {}))
    taken.append(nb::make_tuple(kind == note, to_python(text)));
  return taken;
}

nb::object to_python(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void bind_channel(nb::module_& module) {
  nb::class_<Channel>(module, "Channel")
      .def(nb::init<>())
      .def("take_messages", &Channel::take_messages)
      .def("stop", &Channel::stop)
      .def("close", &Channel::close);
}

}  // namespace mirrorflow

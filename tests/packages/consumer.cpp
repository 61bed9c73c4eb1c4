// examples/embed.c as a C++ program would have it.
#include <algorithm>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <nettransform/nettransform.h>

namespace
{

void check(nt_status status)
{
    if (status != NT_OK)
        throw std::runtime_error(nt_last_error());
}

template <typename Handle> using Owned = std::unique_ptr<Handle, void (*)(Handle *)>;

// `create` takes the arguments, and then where to put the handle.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> make(Create create, void (*release)(Handle *), Arguments... arguments)
{
    Handle *handle = nullptr;
    check(create(arguments..., &handle));
    return Owned<Handle>(handle, release);
}

int64_t read_digit(const char *path)
{
    const std::string picture = "......"
                                ".#.#.."
                                ".#.#.."
                                ".###.."
                                "...#.."
                                "...#.."
                                "......"
                                "......";
    std::vector<float> pixels(picture.size());
    std::transform(picture.begin(), picture.end(), pixels.begin(), [](char dot) { return dot == '#'; });
    const int64_t dims[] = { 1, 1, 8, 6 };

    auto ctx = make(nt_context_create, nt_context_release, nullptr);
    auto ws = make(nt_workspace_create, nt_workspace_release, ctx.get());
    auto net = make(nt_net_load, nt_net_release, ws.get(), path);
    check(nt_transform(ws.get(), net.get(), nullptr, nullptr));
    auto predictor = make(nt_predictor_create, nt_predictor_release, ws.get(), net.get(), nullptr);
    auto image = make(nt_tensor_wrap, nt_tensor_release, ctx.get(), NT_FLOAT32, 4, dims, pixels.data());

    const nt_binding input = { "image", image.get() };
    nt_binding output = { "digit", nullptr };
    check(nt_predictor_run(predictor.get(), &input, 1, &output, 1, nullptr));
    Owned<nt_tensor> digit(output.tensor, nt_tensor_release);
    return *static_cast<const int64_t *>(nt_tensor_data(digit.get()));
}

} // namespace

int main(int argc, char **argv)
{
    try {
        int64_t digit = read_digit(argc > 1 ? argv[1] : "digits.onnx");
        std::cout << "The picture shows a " << digit << ".\n";
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
    return 0;
}

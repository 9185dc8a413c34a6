#include "HloGpu/Runner/Array.h"

#include <gmock/gmock.h>

#include <numeric>

using namespace hlogpu::runner;
using namespace hlogpu::runtime;

TEST(Array, PacksABoundedTensorAsXlaDoes) {
  TensorT tensor{
      .element_type = "s32", .dims = {4, 2}, .minor_to_major = {0, 1}, .bounded_dims = {0}};
  tensor.bytes = getBufferBytes(tensor);
  auto view = [](std::byte *data, size_t count) {
    return std::vector(reinterpret_cast<int32_t *>(data),
                       reinterpret_cast<int32_t *>(data) + count);
  };
  Array array(ElementType::get("s32"), {3, 2});
  std::iota(reinterpret_cast<int32_t *>(array.data.get()),
            reinterpret_cast<int32_t *>(array.data.get()) + 6, 0);

  Memory buffer = upload(array, tensor, *getHostDevice());
  EXPECT_THAT(view(buffer.get(), 10), testing::ElementsAre(0, 2, 4, 1, 3, 5, -1, -1, 3, 2));
  Array back = download(buffer.get(), tensor, *getHostDevice());
  EXPECT_EQ(back.dims, array.dims);
  EXPECT_EQ(view(back.data.get(), 6), view(array.data.get(), 6));

  EXPECT_THROW(checkFit(Array(*array.type, {5, 2}), tensor), Error);
  buffer.get()[getDataBytes(tensor)] = std::byte{5};
  EXPECT_THROW(download(buffer.get(), tensor, *getHostDevice()), Error);
}

# PRESET=debug or PRESET=sanitize builds into build-debug/ or build-sanitize/ instead.
PRESET ?= release
BUILD := $(if $(filter release,$(PRESET)),build,build-$(PRESET))

.PHONY: demo test build

demo: build
	$(BUILD)/bin/hlogpu-opt examples/softmax.hlo --emit=fused
	$(BUILD)/bin/hlogpu-opt examples/softmax.hlo --target=sm_90a --emit=ptx -o $(BUILD)/softmax.ptx
	$(BUILD)/bin/hlogpu-opt examples/softmax.hlo --target=gfx942 --emit=hsaco -o $(BUILD)/softmax.hsaco
	$(BUILD)/bin/hlogpu-run examples/softmax.hlo --check --benchmark

test: build
	ctest --test-dir $(BUILD) --output-on-failure

build:
	scripts/setup
	cmake --preset $(PRESET) --log-level=WARNING
	cmake --build $(BUILD)

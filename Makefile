# Short cuts round CMake. BUILD names the build folder, and CMAKE_FLAGS adds to its options.
BUILD ?= build
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
FASHION_MNIST ?= /usr/share/datasets/fashion-mnist
INSTALL_PACKAGES = sh scripts/install-packages.sh

# The shell looks for Ninja, which an earlier step may have just installed.
CONFIGURE = env $$(command -v ninja >/dev/null && echo CMAKE_GENERATOR=Ninja) \
	cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
COMPILE = cmake --build $(BUILD) --parallel $$(getconf _NPROCESSORS_ONLN)

.PHONY: all packages demo test install deb wheel clean

all:
	@$(CONFIGURE) || { $(INSTALL_PACKAGES) --list build; exit 1; }
	@$(COMPILE) --target fewfit fewfit-shared

packages:
	@$(INSTALL_PACKAGES) build

demo:
	@$(INSTALL_PACKAGES) build demo
	@$(MAKE) --no-print-directory all
	$(BUILD)/fewfit train $(FASHION_MNIST) --take 250 -o $(BUILD)/demo --overwrite

test:
	@$(INSTALL_PACKAGES) build demo test
	@$(CONFIGURE) -DFEWFIT_TESTS=ON
	@$(COMPILE)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	FEWFIT_BUILD=$(BUILD) $(PYTHON) -m pytest -q $(PYTEST_FLAGS)

install: all
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

deb:
	@$(INSTALL_PACKAGES) build deb
	@$(MAKE) --no-print-directory all BUILD=build-deb CMAKE_FLAGS="$(CMAKE_FLAGS) \
		-DCMAKE_INSTALL_PREFIX=/usr -DFEWFIT_TESTS=OFF -DFEWFIT_ZSH_DIR=share/zsh/vendor-completions"
	cd build-deb && cpack && mkdir -p ../dist && mv *.deb ../dist

wheel:
	bash packaging/wheel.sh

clean:
	cmake --build $(BUILD) --target clean

# SPDX-License-Identifier: GPL-2.0-or-later
# Every C file in this folder and in that of the CPU is linked in, and its tests register themselves.

sanitizer_flags := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all
unit_objects := $(patsubst %.c,build/unit/%.o,$(library_sources) $(wildcard tests/unit/*.c tests/unit/$(cpu)/*.c))

build/unit/unit: $(unit_objects)
	$(call quiet,LD) $(CC) $(sanitizer_flags) $(LDFLAGS) -o $@ $^ \
		$$(pkg-config --libs check) $(libraries)

build/unit/%.o: %.c build/libraries
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(base_flags) $(sanitizer_flags) -MMD -MP -c -o $@ $<

-include $(unit_objects:.o=.d)

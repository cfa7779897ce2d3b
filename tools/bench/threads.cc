// SPDX-License-Identifier: GPL-2.0-or-later
/* A threaded C++ program that lives on its allocator: two threads index and reindex words. */
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

static void index_words(size_t *total)
{
	for (int round = 0; round < 20; round++) {
		std::map<std::string, std::vector<int>> index;

		for (int i = 0; i < 100000; i++)
			index["a word that is long, number " + std::to_string(i * 7919L % 20011)]
				.push_back(i);
		*total += index.size();
	}
}

int main()
{
	size_t totals[2] = {};
	std::thread other(index_words, &totals[1]);

	index_words(&totals[0]);
	other.join();
	printf("%zu\n", totals[0] + totals[1]);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Every byte here is allocated deep within the standard library. Each round adds to three lines.
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

static const int rounds = 300;

namespace core
{
static std::map<std::string, std::vector<float>> *spectra;
static std::deque<std::shared_ptr<std::string>> journal;

static void remember(int round)
{
	(*spectra)[std::to_string(round)].resize(25000); // the cache
}

static void write_down()
{
	journal.push_back(std::make_shared<std::string>(50000, 'j')); // the journal
}

static void forget()
{
	static std::vector<char> *volatile last;

	last = new std::vector<char>(1000); // the lost line
	static_cast<void>(last);
}
} // namespace core

static void run()
{
	for (int round = 0; round < rounds; round++) {
		core::remember(round);
		core::write_down();
		core::forget();
		std::this_thread::sleep_for(std::chrono::milliseconds(4));
	}
}

int main()
{
	core::spectra = new std::map<std::string, std::vector<float>>;
	std::thread(std::function<void()>(run)).join();
}

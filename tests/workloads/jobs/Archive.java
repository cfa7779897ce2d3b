// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps each Deflater and never ends it, beside a heap that grows too. Its argument is the rounds.
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

public class Archive {
	static final List<Object> kept = new ArrayList<>();

	static void compress() {
		kept.add(new Deflater());
	}

	public static void main(String[] words) throws Exception {
		for (int i = 0; i < Integer.parseInt(words[0]); i++) {
			compress();
			kept.add(new byte[100_000]);
			Thread.sleep(3);
		}
	}
}

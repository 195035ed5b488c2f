import numpy as np

from meanshift_cli.imaging.sheets import CAPTION_HEIGHT, GAP, MISSING, contact_sheet, word_sheet


def test_pictures_of_any_shape_fit_their_squares_in_order():
    red, sliver = np.full((5, 5, 3), (255, 0, 0), np.uint8), np.zeros((900, 1), np.uint8)
    sheet = contact_sheet([red, None, sliver], ["é\n猫", "x" * 500, ""], 2, side=40)
    assert sheet.shape == (2 * (40 + CAPTION_HEIGHT + GAP) + GAP, 2 * (40 + GAP) + GAP, 3)
    assert (sheet[GAP : GAP + 40, GAP : GAP + 40] == (255, 0, 0)).all()
    assert (sheet[GAP : GAP + 40, -GAP - 40 : -GAP] == MISSING).all()


def test_a_word_without_examples_keeps_its_place():
    patch = np.zeros((8, 8, 3), np.uint8)
    assert word_sheet([[patch], [], [patch], []]).shape == word_sheet([[patch]] * 4).shape


def test_a_words_examples_are_enlarged_and_fill_its_square_by_rows():
    patches = [np.full((8, 8, 1), gray, np.uint8) for gray in (10, 20, 30)]
    square = word_sheet([patches])[GAP:, GAP:, 0]
    assert square[12:50:25, 12:50:25].tolist() == [[10, 20], [30, MISSING[0]]]
    assert np.count_nonzero(square == 10) == 24 * 24

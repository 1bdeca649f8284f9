"""Photo to answer: a student's bundle against its teacher's.

python benchmarks/student_speed.py TEACHER_BUNDLE STUDENT_BUNDLE PHOTO
"""

import sys

from timing import race

import leafedge

teacher, student = map(leafedge.load, sys.argv[1:3])
race(
    {
        "teacher": lambda photo: teacher.predict(photo).label,
        "student": lambda photo: student.predict(photo).label,
    },
    sys.argv[3],
)
